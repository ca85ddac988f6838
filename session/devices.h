// The devices of this process, and tensors that lie on them.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/tensor.h"

namespace hr {

struct DeviceInfo {
  std::string name;  // such as "/job:localhost/replica:0/task:0/device:GPU:0"
  std::string type;  // "CPU" or "GPU"
  std::string description;
  int64_t memory_bytes = 0;
  int compute_capability = 0;  // 90 for sm_90; 0 for what is not a CUDA device
  bool is_virtual = false;     // see HEADRACE_VIRTUAL_GPUS
};

// The CPU, and then the GPUs. It fails only if the environment asks for something that makes no sense.
absl::StatusOr<std::vector<DeviceInfo>> ListDevices();

// Empty if the machine has a GPU that can be used. A virtual one does not count.
std::string WhyNoGpu();

// Where the elements of a tensor lie that the host cannot read.
struct GpuPlace {
  int ordinal = 0;  // among the GPUs that ListDevices gives; for a real one, CUDA's number
  bool is_virtual = false;
};

// Nothing for a tensor in host memory. Of any other, use only the type, the shape and raw(), or feed it.
std::optional<GpuPlace> GpuOf(const Tensor& tensor);

// A feed over dense, row-major elements on a GPU, which `owner` keeps alive. It first waits for the GPU's default
// stream. The elements are read where they lie if they are aligned to 16 bytes.
absl::StatusOr<Tensor> BorrowFromGpu(GpuPlace place, DType dtype, Shape shape, const void* data,
                                     std::shared_ptr<const void> owner);

// A copy in host memory, or the tensor itself if it is there already.
absl::StatusOr<Tensor> ToHost(const Tensor& tensor);

}  // namespace hr
