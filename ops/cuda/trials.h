// What the tuner is told of each job that a library can do. Nothing here needs a GPU.
#pragma once

#include "ops/cuda/tuner.h"
#include "ops/gpu/window_kernels.h"

namespace hr::cuda {

Trial TrialOf(const gpu::Product& job);
Trial TrialOf(const gpu::Convolution& job);
Trial TrialOf(const gpu::Pool& job);
Trial TrialOf(const gpu::PoolGradient& job);
Trial TrialOf(const gpu::LayerNorm& job);
Trial TrialOf(const gpu::Attention& job);  // without a mask

}  // namespace hr::cuda
