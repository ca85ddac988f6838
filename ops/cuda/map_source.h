// Writes the CUDA source of a Map. Nothing here needs a GPU.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "ops/gpu/jobs.h"

namespace hr::cuda {

inline constexpr char kMapEntry[] = "map";

struct MapKernel {
  // The kernel's one parameter, for a launch with the arguments that gpu::Map lists.
  absl::InlinedVector<uint64_t, 32> Parameter(absl::Span<void* const> args) const;

  // It includes ops/gpu/scalars.h alone. It holds no size and no address, so many maps have the same.
  std::string source;
  int64_t threads;              // that have work; any grid will do
  std::vector<int> args;        // the parameter starts with these arguments,
  std::vector<uint64_t> words;  // and ends with these
};

// kUnimplemented for complex numbers and strings. A function that is not defined for its type fails to compile.
absl::StatusOr<MapKernel> WriteMap(const gpu::Map& map);

}  // namespace hr::cuda
