// Finds the CUDA devices.
#pragma once

#include <cstdint>
#include <vector>

#include "core/device.h"

namespace hr::cuda {

// Each is numbered as its own library reports it.
struct Versions {
  int64_t driver;  // the newest CUDA that it runs: 13000 for 13.0, or 0 if there is no driver
  int64_t nvrtc;   // 13000 for 13.0
  int64_t cublas;  // 130100 for 13.1
  int64_t cudnn;   // 91300 for 9.13
};

Versions InstalledVersions();
// The error names what is too old, its version, and the version that is needed.
absl::Status CheckVersions(const Versions& versions);

// The cards that the back end can use. The error says why there is none.
absl::StatusOr<std::vector<Device::Properties>> Usable(std::vector<Device::Properties> cards);

// Each is a gpu::Gpu. None has a context, or takes any memory, until it is used.
absl::StatusOr<std::vector<Device*>> FindGpus();

}  // namespace hr::cuda
