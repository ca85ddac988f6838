#include "core/status.h"

#include <cstdio>
#include <cstdlib>

namespace hr {

absl::Status Annotate(const absl::Status& status, std::string_view context) {
  if (status.ok()) return status;
  absl::Status annotated(status.code(), absl::StrCat(context, ": ", status.message()));
  status.ForEachPayload([&](std::string_view key, const absl::Cord& payload) { annotated.SetPayload(key, payload); });
  return annotated;
}

void internal::CheckFailed(const char* file, int line, std::string_view what) {
  std::fputs(absl::StrCat("headrace: check failed at ", file, ":", line, ": ", what, "\n").c_str(), stderr);
  std::abort();
}

}  // namespace hr
