#pragma once

#include <memory>

#include "core/device.h"
#include "ops/gpu/guests.h"

namespace hr::cuda {

// A Submit or a Replay that fails has still used up a batch's number.
absl::StatusOr<std::unique_ptr<Stream>> OpenStream(int ordinal);

// See GuestHost::Admit. It is the only launcher that is no Routine.
std::shared_ptr<const Launcher> GuestLauncher(gpu::GuestHost::Work work);

}  // namespace hr::cuda
