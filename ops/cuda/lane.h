// Lanes, on which work is started, and routines, which are the work. Their device must be current: see OnDevice.
#pragma once

#include <functional>
#include <string>
#include <utility>

#include "absl/functional/function_ref.h"
#include "core/device.h"
#include "ops/cuda/runtime.h"

namespace hr::cuda {

// The libraries want this of a workspace.
inline constexpr int64_t kWorkspaceAlignment = 256;

enum Library : uint8_t { kNoLibrary = 0, kCublas = 1, kCudnn = 2 };

using GraphExec = Owned<cudaGraphExec_t, cudaGraphExecDestroy>;
using Pointers = absl::Span<void* const>;

// A CUDA stream that does not wait for the default one, with its own handles of the libraries. One thread at a time.
class Lane {
 public:
  // Makes the stream, and the handles of a set of libraries, unless they exist. Not during a capture.
  absl::Status Open(int libraries = 0);

  cudaStream_t stream() const { return stream_.get(); }
  cublasLtHandle_t cublas() const { return cublas_.get(); }
  cudnnHandle_t cudnn() const { return cudnn_.get(); }

  absl::Status Wait() const { return Check(cudaStreamSynchronize(stream()), "cudaStreamSynchronize"); }
  // A graph of what `start` starts on this lane, none of which is performed. Whatever happens, the capture ends.
  absl::StatusOr<GraphExec> Capture(absl::FunctionRef<absl::Status()> start) const;
  // Starts a kernel of ours with about so many threads. Each loops over the grid, so fewer will do.
  absl::Status Launch(const void* entry, int64_t threads, void** parameters) const;

 private:
  Owned<cudaStream_t, cudaStreamDestroy> stream_;
  Owned<cublasLtHandle_t, cublasLtDestroy> cublas_;
  Owned<cudnnHandle_t, cudnnDestroy> cudnn_;
};

// Every Launcher of this back end.
struct Routine final : Launcher {
  // Thread-safe. It neither waits nor allocates on the device, so it can be captured.
  using Start = std::function<absl::Status(const Lane& lane, Pointers args, void* workspace)>;

  explicit Routine(Start start, int64_t workspace_bytes = 0, int libraries = 0)
      : start(std::move(start)), workspace_bytes(workspace_bytes), libraries(libraries) {}

  int64_t scratch_bytes() const override { return workspace_bytes > 0 ? workspace_bytes + kWorkspaceAlignment : 0; }
  // Takes a command's arguments, which end with the scratch memory if there is any.
  absl::Status StartCommand(const Lane& lane, Pointers args) const;

  Start start;
  int64_t workspace_bytes;
  int libraries;  // that must be open on the lane
};

// CUDA loads a kernel when it is first needed, which can wait for the device. This gets that over with.
absl::Status Preload(const void* entry);

}  // namespace hr::cuda
