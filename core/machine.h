// What this process may use of the machine, containers' limits included.
#pragma once

#include <cstdint>

namespace hr {

// The smaller of the CPU affinity and the cgroup's quota. At least 1.
int UsableCores();

// The smaller of physical memory and the cgroup's limit, in bytes. Read once.
int64_t UsableMemory();

// What could be used now without anything being killed, as far as the kernel can tell. It reads a file.
int64_t AvailableMemory();

}  // namespace hr
