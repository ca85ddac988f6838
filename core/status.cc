#include "core/status.h"

#include <cstdio>
#include <cstdlib>

namespace hr {

using internal::Reworded;

absl::Status internal::Reworded(const absl::Status& status, std::string_view message) {
  absl::Status reworded(status.code(), message);
  status.ForEachPayload([&](std::string_view key, const absl::Cord& payload) { reworded.SetPayload(key, payload); });
  return reworded;
}

absl::Status Annotate(const absl::Status& status, std::string_view context) {
  return status.ok() ? status : Reworded(status, absl::StrCat(context, ": ", status.message()));
}

absl::Status AddLine(const absl::Status& status, std::string_view line) {
  return status.ok() || line.empty() ? status : Reworded(status, absl::StrCat(status.message(), "\n  ", line));
}

void internal::CheckFailed(const char* file, int line, std::string_view what) {
  std::fputs(absl::StrCat("headrace: check failed at ", file, ":", line, ": ", what, "\n").c_str(), stderr);
  std::abort();
}

}  // namespace hr
