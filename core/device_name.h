#pragma once

#include <string>
#include <string_view>

#include "core/status.h"

namespace hr {

// A request for a device, such as "/job:worker/task:1/device:GPU:0", "/cpu:0" or "GPU:*".
// Whatever it leaves open is empty or -1.
struct DeviceName {
  std::string job;
  int replica = -1;
  int task = -1;
  std::string type;  // in capitals
  int index = -1;

  static absl::StatusOr<DeviceName> Parse(std::string_view text);

  // Whether the fully named `device` meets this request.
  bool Accepts(const DeviceName& device) const;
};

}  // namespace hr
