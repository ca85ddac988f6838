#include "session/passes.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace hr {

absl::StatusOr<Passes> Passes::AllBut(std::string_view names) {
  constexpr std::array<std::string_view, static_cast<size_t>(Pass::kCount)> kNames = {
      "simplify", "fold", "merge", "fuse", "repeat", "schedule", "plan", "tile", "winograd", "idioms"};
  Passes passes;
  passes.chosen_.set();
  for (const std::string_view name : absl::StrSplit(names, ',', absl::SkipWhitespace())) {
    const auto* found = std::ranges::find(kNames, absl::StripAsciiWhitespace(name));
    HR_REQUIRE(found != kNames.end(), "HEADRACE_DISABLE names '", name, "', but the passes are ",
               absl::StrJoin(kNames, ", "));
    passes.chosen_.reset(found - kNames.begin());
  }
  return passes;
}

}  // namespace hr
