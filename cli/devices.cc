// headrace devices
#include "session/devices.h"

#include <iostream>

#include "absl/strings/str_format.h"
#include "cli/commands.h"

namespace hr::cli {

absl::Status PrintDevices() {
  constexpr double kGibibyte = 1 << 30;
  HR_ASSIGN_OR_RETURN(const std::vector<DeviceInfo> devices, ListDevices());
  for (const DeviceInfo& device : devices) {
    std::string line = absl::StrCat(device.name.substr(device.name.rfind('/')), "  ", device.description);
    if (device.memory_bytes > 0)
      absl::StrAppendFormat(&line, ", %.1f GiB", static_cast<double>(device.memory_bytes) / kGibibyte);
    if (device.compute_capability > 0) absl::StrAppend(&line, ", sm_", device.compute_capability);
    std::cout << line << (device.is_virtual ? " (virtual: for tests, and not a GPU)\n" : "\n");
  }
  if (const std::string reason = WhyNoGpu(); !reason.empty()) std::cout << "No GPU: " << reason << "\n";
  return absl::OkStatus();
}

}  // namespace hr::cli
