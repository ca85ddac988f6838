// Does jobs on the host, in the host's memory. It is the inside of the virtual device.
#pragma once

#include <functional>

#include "ops/gpu/jobs.h"

namespace hr::gpu {

using HostTask = std::function<void(absl::Span<void* const> args)>;

absl::StatusOr<HostTask> CompileForHost(const Job& job);
absl::StatusOr<HostTask> CompileMapForHost(const Map& map);

}  // namespace hr::gpu
