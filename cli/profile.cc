// headrace profile
#include "session/profile.h"

#include <iostream>

#include "absl/time/clock.h"
#include "cli/commands.h"
#include "cli/request.h"
#include "core/io/file.h"

namespace hr::cli {
namespace {

// At least once, and then until it has run so often or for so long.
absl::Status Repeat(const Request& request, int times, absl::Duration patience, Profile* profile) {
  const absl::Time end = absl::Now() + patience;
  for (int run = 0; run < times && (run == 0 || absl::Now() < end); ++run)
    HR_RETURN_IF_ERROR(request.Run({.profile = profile}).status());
  return absl::OkStatus();
}

}  // namespace

absl::Status ProfileModel(const ProfileArguments& arguments) {
  constexpr int kWarmUps = 4;  // weights are packed in the second and third
  constexpr int kUsualRuns = 20;
  constexpr absl::Duration kPatience = absl::Seconds(5);
  HR_ASSIGN_OR_RETURN(const auto model, OpenFor(arguments.request));
  HR_ASSIGN_OR_RETURN(const Request request, Request::Resolve(*model, arguments.request));
  HR_RETURN_IF_ERROR(request.Restore());
  HR_RETURN_IF_ERROR(Repeat(request, kWarmUps, kPatience, nullptr));
  Profile profile;
  HR_RETURN_IF_ERROR(arguments.runs > 0 ? Repeat(request, arguments.runs, absl::InfiniteDuration(), &profile)
                                        : Repeat(request, kUsualRuns, kPatience, &profile));
  if (!arguments.trace.empty()) HR_RETURN_IF_ERROR(WriteFile(arguments.trace, profile.Trace()));
  std::cout << profile.Table(arguments.rows);
  return absl::OkStatus();
}

}  // namespace hr::cli
