#include "ops/cuda/runtime.h"

namespace hr::cuda {
namespace {

absl::Status Failure(std::string_view call, std::string_view reason, bool out_of_memory) {
  return absl::Status(out_of_memory ? absl::StatusCode::kResourceExhausted : absl::StatusCode::kInternal,
                      absl::StrCat(call.substr(0, call.find('(')), " failed: ", reason));
}

// The runtime alone cannot put things back: it calls a thread without a context one on device 0, and to choose that
// device would make a context there, which takes hundreds of megabytes.
struct Driver {
  decltype(&cuCtxGetCurrent) get_context = nullptr;
  decltype(&cuCtxSetCurrent) set_context = nullptr;
};

template <class Function>
absl::Status FindInDriver(const char* name, Function& function) {
  void* address = nullptr;
  HR_CUDA(cudaGetDriverEntryPointByVersion(name, &address, /*cudaVersion=*/12000, cudaEnableDefault, nullptr));
  function = reinterpret_cast<Function>(address);
  return address != nullptr ? absl::OkStatus() : absl::InternalError(absl::StrCat("the CUDA driver lacks ", name));
}

const absl::StatusOr<Driver>& TheDriver() {
  static const auto* found = new absl::StatusOr<Driver>([]() -> absl::StatusOr<Driver> {
    Driver driver;
    HR_RETURN_IF_ERROR(FindInDriver("cuCtxGetCurrent", driver.get_context));
    HR_RETURN_IF_ERROR(FindInDriver("cuCtxSetCurrent", driver.set_context));
    return driver;
  }());
  return *found;
}

template <int kValue>
const void* Factor(DType dtype) {
  static constexpr float kAsFloat = kValue;
  static constexpr double kAsDouble = kValue;
  return dtype == kDouble ? static_cast<const void*>(&kAsDouble) : &kAsFloat;
}

}  // namespace

const void* One(DType dtype) { return Factor<1>(dtype); }
const void* Zero(DType dtype) { return Factor<0>(dtype); }

absl::Status Check(cudaError_t result, std::string_view call) {
  if (result == cudaSuccess) return absl::OkStatus();
  cudaGetLastError();
  return Failure(call, cudaGetErrorString(result), result == cudaErrorMemoryAllocation);
}

absl::Status Check(cublasStatus_t result, std::string_view call) {
  if (result == CUBLAS_STATUS_SUCCESS) return absl::OkStatus();
  return Failure(call, cublasLtGetStatusString(result), result == CUBLAS_STATUS_ALLOC_FAILED);
}

absl::Status Check(cudnnStatus_t result, std::string_view call) {
  if (result == CUDNN_STATUS_SUCCESS) return absl::OkStatus();
  char detail[512] = {};
  cudnnGetLastErrorString(detail, sizeof detail - 1);
  return Failure(call, absl::StrCat(cudnnGetErrorString(result), detail[0] != '\0' ? ": " : "", detail),
                 result == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED);
}

OnDevice::OnDevice(int ordinal) { status_ = Enter(ordinal); }

absl::Status OnDevice::Enter(int ordinal) {
  HR_RETURN_IF_ERROR(TheDriver().status());
  entered_ = TheDriver()->get_context(&before_) == CUDA_SUCCESS;
  HR_CUDA(cudaSetDevice(ordinal));
  return absl::OkStatus();
}

OnDevice::~OnDevice() {
  if (entered_) TheDriver()->set_context(before_);
}

}  // namespace hr::cuda
