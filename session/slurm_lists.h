// Slurm's short ways to write lists of hosts and of numbers.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/status.h"

namespace hr {

// Far above any cluster, so that a slip of the hand cannot fill the memory.
inline constexpr int64_t kLongestList = 1'000'000;

// Digits and nothing else.
absl::StatusOr<int64_t> ParseNatural(std::string_view text);
// Such as "n[09-10],r[1-2]-ib", which is n09, n10, r1-ib and r2-ib, in that order.
absl::StatusOr<std::vector<std::string>> ExpandHosts(std::string_view text);
// Such as "3(x2),1", which is 3, 3 and 1.
absl::StatusOr<std::vector<int>> ExpandCounts(std::string_view text);

}  // namespace hr
