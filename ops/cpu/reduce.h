#pragma once

#include <vector>

#include "graph/kernel.h"
#include "ops/cpu/rows.h"

namespace hr::cpu {

// Reduces input 0 over the axes that are marked. Long axes are reduced in chunks of a fixed size, which keeps the
// rounding error of a sum small, and its bits independent of the number of threads.
absl::StatusOr<Kernel> PrepareReduction(PrepareContext& c, Reduction reduction, const std::vector<bool>& reduced,
                                        bool mean);

}  // namespace hr::cpu
