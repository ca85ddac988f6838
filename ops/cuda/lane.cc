#include "ops/cuda/lane.h"

#include <algorithm>

#include "core/memory.h"
#include "ops/cuda/kernels.h"

namespace hr::cuda {

absl::Status Lane::Open(int libraries) {
  if (stream() == nullptr) HR_CUDA(cudaStreamCreateWithFlags(stream_.out(), cudaStreamNonBlocking));
  if ((libraries & kCublas) != 0 && cublas() == nullptr) {
    decltype(cublas_) handle;
    HR_CUDA(cublasLtCreate(handle.out()));
    cublas_ = std::move(handle);
  }
  if ((libraries & kCudnn) != 0 && cudnn() == nullptr) {
    decltype(cudnn_) handle;
    HR_CUDA(cudnnCreate(handle.out()));
    HR_CUDA(cudnnSetStream(handle.get(), stream()));
    cudnn_ = std::move(handle);
  }
  return absl::OkStatus();
}

absl::StatusOr<GraphExec> Lane::Capture(absl::FunctionRef<absl::Status()> start) const {
  // In this mode other threads may allocate meanwhile, and so may a library that sets itself up on its first launch.
  HR_CUDA(cudaStreamBeginCapture(stream(), cudaStreamCaptureModeRelaxed));
  absl::Status status = start();
  Owned<cudaGraph_t, cudaGraphDestroy> graph;
  status.Update(Check(cudaStreamEndCapture(stream(), graph.out()), "cudaStreamEndCapture"));
  HR_RETURN_IF_ERROR(status);
  GraphExec executable;
  HR_CUDA(cudaGraphInstantiate(executable.out(), graph.get(), /*flags=*/0));
  return executable;
}

absl::Status Lane::Launch(const void* entry, int64_t threads, void** parameters) const {
  constexpr int64_t kMostBlocks = 1 << 16;
  const dim3 grid(std::clamp<int64_t>(CeilDiv(threads, kBlockThreads), 1, kMostBlocks));
  return Check(cudaLaunchKernel(entry, grid, dim3(kBlockThreads), parameters, /*sharedMem=*/0, stream()),
               "cudaLaunchKernel");
}

absl::Status Routine::StartCommand(const Lane& lane, Pointers args) const {
  if (workspace_bytes == 0) return start(lane, args, nullptr);
  char* scratch = static_cast<char*>(args.back());
  return start(lane, args.first(args.size() - 1),
               scratch + -reinterpret_cast<uintptr_t>(scratch) % kWorkspaceAlignment);
}

absl::Status Preload(const void* entry) {
  cudaFuncAttributes attributes;
  return Check(cudaFuncGetAttributes(&attributes, entry), "cudaFuncGetAttributes");
}

}  // namespace hr::cuda
