// 3x3 convolution by Winograd's algorithm. It rounds otherwise than the direct sum does, relative to the largest input
// in each tile, and would spread an infinity or a NaN over a whole tile.
#pragma once

#include "absl/functional/any_invocable.h"
#include "ops/cpu/sliding.h"

namespace hr::cpu {

// Whether the plan allows it, and it is the faster way for a convolution with one group.
bool SuitsWinograd(PrepareContext& c, const Sliding& sliding, int64_t filters);

// Writes output 0, through the step's epilogue. Returns false if that has to be done again, directly, because a sum was
// not finite.
using WinogradKernel = absl::AnyInvocable<bool(RunContext& run, const void* images) const>;

// Input 1 is the filter. For the gradient of an image it is `flipped`: its taps are reversed, and its last two axes
// swapped.
absl::StatusOr<WinogradKernel> PrepareWinograd(PrepareContext& c, const Sliding& sliding, int64_t filters,
                                               bool flipped);

// The gradient of the filter, given that of the output as input 2. Null if it is not to be done this way.
WinogradKernel PrepareWinogradGradient(PrepareContext& c, const Sliding& sliding, int64_t filters);

}  // namespace hr::cpu
