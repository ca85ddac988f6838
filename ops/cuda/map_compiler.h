// Compiles maps with NVRTC. All of this is thread-safe.
#pragma once

#include <array>
#include <string>

#include "ops/cuda/lane.h"
#include "ops/gpu/jobs.h"

namespace hr::cuda {

// The text of all that a map's source includes, as it was when the back end was built.
struct Header {
  const char* path;
  const char* text;
};
extern const std::array<Header, 2> kMapHeaders;

// Machine code for an architecture such as "sm_90", or PTX for one such as "compute_80". It needs no GPU. Each source
// is compiled once for each architecture, and the outcome lives as long as the process.
const absl::StatusOr<std::string>& CompileSource(const std::string& source, const std::string& architecture);

// The card's own, or if that is newer than NVRTC, one whose PTX the driver can compile.
std::string ArchitectureFor(int compute_capability);

// For the current device.
absl::StatusOr<Routine> MapRoutine(const gpu::Map& map, int compute_capability);

}  // namespace hr::cuda
