#pragma once

#include <memory>

#include "core/device.h"

namespace hr::cuda {

// A Submit or a Replay that fails has still used up a batch's number.
absl::StatusOr<std::unique_ptr<Stream>> OpenStream(int ordinal);

}  // namespace hr::cuda
