// How the back end calls CUDA and its libraries: their errors, their handles, and the current device.
#pragma once

#include <cublasLt.h>
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <cudnn.h>

#include <string_view>
#include <utility>

#include "core/dtype.h"
#include "core/status.h"

namespace hr::cuda {

// The error names the function with which `call` starts. Running out of memory is kResourceExhausted. The runtime's
// memory of an error is cleared, so that no later call reports it again.
absl::Status Check(cudaError_t result, std::string_view call);
absl::Status Check(cublasStatus_t result, std::string_view call);
absl::Status Check(cudnnStatus_t result, std::string_view call);

#define HR_CUDA(...) HR_RETURN_IF_ERROR(::hr::cuda::Check((__VA_ARGS__), #__VA_ARGS__))

template <class Handle, auto kDestroy>
class Owned {
 public:
  Owned() = default;
  Owned(Owned&& other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
  Owned& operator=(Owned&& other) noexcept {
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~Owned() {
    if (handle_ != nullptr) Check(kDestroy(handle_), "").IgnoreError();
  }

  Handle get() const { return handle_; }
  // For the function that creates the handle, of which there must be none yet.
  Handle* out() { return &handle_; }

 private:
  Handle handle_ = nullptr;
};

// The factors by which the libraries scale a result, and what its buffer held before. They are float or double.
const void* One(DType dtype);
const void* Zero(DType dtype);

using Event = Owned<cudaEvent_t, cudaEventDestroy>;

// Makes a device current on this thread, and in the end puts back the caller's context, or the lack of one.
class OnDevice {
 public:
  explicit OnDevice(int ordinal);
  OnDevice(const OnDevice&) = delete;
  OnDevice& operator=(const OnDevice&) = delete;
  ~OnDevice();

  const absl::Status& status() const { return status_; }

 private:
  absl::Status Enter(int ordinal);

  CUcontext before_ = nullptr;
  bool entered_ = false;
  absl::Status status_;
};

#define HR_ON_DEVICE(ordinal)                    \
  const ::hr::cuda::OnDevice on_device(ordinal); \
  HR_RETURN_IF_ERROR(on_device.status())

}  // namespace hr::cuda
