#include "session/devices.h"

#include <algorithm>

#include "graph/gpus.h"
#include "graph/op_record.h"
#include "session/device_set.h"

namespace hr {

absl::StatusOr<std::vector<DeviceInfo>> ListDevices() {
  DeviceSet devices({});
  HR_RETURN_IF_ERROR(devices.Open());
  return devices.List();
}

std::string WhyNoGpu() { return std::string(RealGpus().status().message()); }

std::optional<GpuPlace> GpuOf(const Tensor& tensor) {
  const Device* device = DeviceOf(tensor);
  if (device == nullptr) return std::nullopt;
  return GpuPlace{device->properties().ordinal, device->properties().is_virtual};
}

absl::StatusOr<Tensor> BorrowFromGpu(GpuPlace place, DType dtype, Shape shape, const void* data,
                                     std::shared_ptr<const void> owner) {
  HR_REQUIRE(kGpuTypes.contains(dtype), "A tensor on a GPU cannot be of type ", dtype);
  HR_REQUIRE(shape.known(), "A tensor on a GPU cannot have shape ", shape);
  DeviceSet devices({});
  HR_RETURN_IF_ERROR(devices.Open());
  const auto found = std::ranges::find_if(devices.gpus(), [&](const auto& queue) {
    const Device::Properties& gpu = queue->device().properties();
    return gpu.ordinal == place.ordinal && gpu.is_virtual == place.is_virtual;
  });
  HR_REQUIRE(found != devices.gpus().end(), "A tensor is on ", place.is_virtual ? "virtual" : "CUDA", " device ",
             place.ordinal, ", but ", devices.Describe());
  Queue& queue = **found;
  HR_RETURN_IF_ERROR(queue.device().AwaitOthers());
  Tensor tensor = BorrowFromDevice(queue.device(), dtype, std::move(shape), data, std::move(owner));
  if (data != nullptr && reinterpret_cast<uintptr_t>(data) % kDeviceAlignment == 0) return tensor;
  HR_ASSIGN_OR_RETURN(Tensor aligned, queue.Clone(tensor, Purpose::kTensor));
  Stop never;
  HR_RETURN_IF_ERROR(queue.Wait(never));
  return aligned;
}

absl::StatusOr<Tensor> ToHost(const Tensor& tensor) {
  Device* device = DeviceOf(tensor);
  if (device == nullptr) return tensor;
  HR_RETURN_IF_ERROR(device->AwaitOthers());
  return Queue(*device, {}).CopyOut(tensor);
}

}  // namespace hr
