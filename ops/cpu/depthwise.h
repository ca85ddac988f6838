// Convolutions of float or double images with as many groups and filters as channels.
#pragma once

#include "ops/cpu/sliding.h"

namespace hr::cpu {

bool IsDepthwise(const PrepareContext& c, const Sliding& sliding, int64_t groups, int64_t filters);

// Convolves these images with the step's input 1, into its output.
using ImageKernel = absl::AnyInvocable<void(RunContext&, const void* images) const>;

// A flipped filter is applied from its last tap to its first.
absl::StatusOr<ImageKernel> PrepareDepthwise(PrepareContext& c, const Sliding& sliding, bool flipped);

}  // namespace hr::cpu
