#include "ops/cuda/pooling.h"

#include <memory>
#include <utility>
#include <vector>

#include "ops/cuda/cudnn_operation.h"

namespace hr::cuda {
namespace {

std::vector<int> Narrowed(const Ints& values) { return {values.begin(), values.end()}; }

absl::StatusOr<Pooling::Tensor> TensorOf(cudnnDataType_t type, const Layout& layout) {
  Pooling::Tensor tensor;
  HR_CUDA(cudnnCreateTensorDescriptor(tensor.out()));
  HR_CUDA(cudnnSetTensorNdDescriptor(tensor.get(), type, std::ssize(layout.sizes), Narrowed(layout.sizes).data(),
                                     Narrowed(layout.strides).data()));
  return tensor;
}

absl::StatusOr<std::shared_ptr<const Pooling>> Share(const gpu::Pool& job) {
  HR_ASSIGN_OR_RETURN(Pooling pooling, DescribePooling(job));
  return std::make_shared<const Pooling>(std::move(pooling));
}

}  // namespace

absl::StatusOr<Pooling> DescribePooling(const gpu::Pool& job) {
  const int64_t channels = job.windows.channels;
  HR_ASSIGN_OR_RETURN(const cudnnDataType_t type, CudnnType(job.dtype));
  HR_ASSIGN_OR_RETURN(const WindowLayouts layouts, LayOutWindows(job.windows, channels, channels));
  for (const gpu::Windows::Axis& axis : job.windows.axes) {
    if (axis.dilation != 1 || axis.padding >= axis.window) {
      return absl::UnimplementedError("cuDNN does not take dilated or empty windows");
    }
  }
  Pooling pooling;
  HR_CUDA(cudnnCreatePoolingDescriptor(pooling.window.out()));
  HR_CUDA(cudnnSetPoolingNdDescriptor(
      pooling.window.get(),
      job.kind == gpu::Pool::kAverage ? CUDNN_POOLING_AVERAGE_COUNT_EXCLUDE_PADDING : CUDNN_POOLING_MAX,
      job.kind == gpu::Pool::kMaxOfNumbers ? CUDNN_NOT_PROPAGATE_NAN : CUDNN_PROPAGATE_NAN, std::ssize(layouts.window),
      Narrowed(layouts.window).data(), Narrowed(layouts.padding).data(), Narrowed(layouts.strides).data()));
  HR_ASSIGN_OR_RETURN(pooling.image, TensorOf(type, layouts.image));
  HR_ASSIGN_OR_RETURN(pooling.output, TensorOf(type, layouts.output));
  return pooling;
}

absl::StatusOr<Routine> PoolRoutine(const gpu::Pool& job) {
  HR_ASSIGN_OR_RETURN(const std::shared_ptr<const Pooling> pooling, Share(job));
  const auto start = [pooling, dtype = job.dtype](const Lane& lane, Pointers args, void*) {
    return Check(cudnnPoolingForward(lane.cudnn(), pooling->window.get(), One(dtype), pooling->image.get(), args[0],
                                     Zero(dtype), pooling->output.get(), args[1]),
                 "cudnnPoolingForward");
  };
  return Routine(start, 0, kCudnn);
}

absl::StatusOr<Routine> PoolRoutine(const gpu::PoolGradient& job) {
  if (job.kind != gpu::PoolGradient::kAverage) return absl::UnimplementedError("cuDNN may break ties in another way");
  HR_ASSIGN_OR_RETURN(const std::shared_ptr<const Pooling> pooling,
                      Share({job.dtype, gpu::Pool::kAverage, job.windows}));
  const auto start = [pooling, dtype = job.dtype](const Lane& lane, Pointers args, void*) {
    // The gradient of an average depends on neither the image nor the output, so their gradients stand in for them.
    cudnnTensorDescriptor_t image = pooling->image.get(), output = pooling->output.get();
    return Check(cudnnPoolingBackward(lane.cudnn(), pooling->window.get(), One(dtype), output, args[1], output, args[1],
                                      image, args[2], Zero(dtype), image, args[2]),
                 "cudnnPoolingBackward");
  };
  return Routine(start, 0, kCudnn);
}

}  // namespace hr::cuda
