#include <cmath>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "c/handles.h"

namespace hr::c {
namespace {

// A failure leaves `options` as it was.
absl::Status Set(LoadOptions& options, std::string_view name, std::string_view value) {
  const auto refuse = [&](std::string_view wanted) {
    return Invalid("The option '", name, "' takes ", wanted, ", but was given '", value, "'");
  };
  if (name == "timeout_ms") {
    double count = 0;
    if (!absl::SimpleAtod(value, &count) || std::isnan(count) || count <= 0) return refuse("a positive number");
    options.session.timeout = absl::Milliseconds(count);
  } else if (name == "confined") {
    if (value != "true" && value != "false") return refuse("'true' or 'false'");
    options.trusted = value == "false";
  } else if (name == "all_variables") {
    if (value != "true" && value != "false") return refuse("'true' or 'false'");
    options.all_variables = value == "true";
  } else if (name == "tags") {
    options.tags = absl::StrSplit(value, ',', absl::SkipEmpty());
  } else if (name == "threads") {
    int count = 0;
    if (!absl::SimpleAtoi(value, &count) || count < 0) return refuse("a whole number from 0 up");
    options.session.threads = count;
  } else if (name == "device") {
    options.session.device = value;
  } else {
    return Invalid("There is no option '", name,
                   "'. There are timeout_ms, confined, all_variables, tags, threads and device");
  }
  return absl::OkStatus();
}

}  // namespace
}  // namespace hr::c

hr_error* hr_options_new(hr_options** options) {
  return hr::c::Make("options", options, [] { return absl::StatusOr<hr_options>(hr_options{}); });
}

hr_error* hr_options_set(hr_options* options, const char* name, const char* value) {
  return hr::c::Guard([&]() -> absl::Status {
    HR_REQUIRE_POINTER(options);
    HR_REQUIRE_POINTER(name);
    HR_REQUIRE_POINTER(value);
    HR_RETURN_IF_ERROR(hr::c::Set(options->load, name, value));
    if (name != std::string_view("timeout_ms")) options->only_for_loading = name;
    return absl::OkStatus();
  });
}

void hr_options_free(hr_options* options) { delete options; }
