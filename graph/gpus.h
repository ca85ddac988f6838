// Finds the GPUs of this process.
#pragma once

#include <string>
#include <vector>

#include "core/device.h"

namespace hr {

// The CUDA back end is a plugin, which is looked for beside the engine's library, and loaded only if there is a driver.
// This happens once. The error says why there is no GPU, so the list is never empty. Thread-safe.
const absl::StatusOr<std::vector<Device*>>& RealGpus();

// Where the plugin would be.
std::string CudaPluginPath();

// The same object for the same ordinal. Thread-safe.
Device* VirtualGpu(int ordinal);

// These supply the devices, when the library that holds the object is loaded.
struct RegisteredGpus {
  explicit RegisteredGpus(absl::StatusOr<std::vector<Device*>> (*find)()) noexcept;
};
struct RegisteredVirtualGpus {
  explicit RegisteredVirtualGpus(Device* (*make)(int ordinal)) noexcept;
};

}  // namespace hr
