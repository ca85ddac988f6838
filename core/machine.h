// What this process may use of the machine, containers' limits included.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace hr {

// The smaller of the CPU affinity and the cgroup's quota. At least 1.
int UsableCores();

// The smaller of physical memory and the cgroup's limit, in bytes. Read once.
int64_t UsableMemory();

// What could be used now without anything being killed, as far as the kernel can tell. It reads a file.
int64_t AvailableMemory();

// The path of a file in the folder of libheadrace.so, where the plugins that come with it are.
std::string BesideEngine(std::string_view name);

}  // namespace hr
