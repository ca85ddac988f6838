// Pooling by cuDNN. Nothing here needs a GPU until a routine is started.
#pragma once

#include "ops/cuda/lane.h"
#include "ops/gpu/window_kernels.h"

namespace hr::cuda {

struct Pooling {
  using Tensor = Owned<cudnnTensorDescriptor_t, cudnnDestroyTensorDescriptor>;

  Owned<cudnnPoolingDescriptor_t, cudnnDestroyPoolingDescriptor> window;
  Tensor image, output;
};

// An error means that cuDNN declines.
absl::StatusOr<Pooling> DescribePooling(const gpu::Pool& job);
absl::StatusOr<Routine> PoolRoutine(const gpu::Pool& job);
// Only of an average: cuDNN does not say which of several equal maxima gets the gradient.
absl::StatusOr<Routine> PoolRoutine(const gpu::PoolGradient& job);

}  // namespace hr::cuda
