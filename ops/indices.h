// What the ops that read or write slices by index have in common.
#pragma once

#include <cstdint>

#include "core/shape.h"
#include "core/status.h"

namespace hr::ops {

// Each index has one coordinate for each of `limits`.
template <class Index>
absl::Status CheckIndices(const Index* indices, int64_t count, const Shape& limits) {
  for (int64_t i = 0; i < count; ++i) {
    for (const int64_t limit : limits.sizes()) {
      const int64_t index = *indices++;
      HR_REQUIRE(index >= 0 && index < limit, "index ", index, " is out of range: indices[", i, "] is not in [0, ",
                 limit, ")");
    }
  }
  return absl::OkStatus();
}

// The row-major number of the slice that index `i` names. It must have been checked.
template <class Index>
int64_t SliceNumber(const Index* indices, int64_t i, const Shape& limits) {
  int64_t slice = 0;
  for (int axis = 0; axis < limits.rank(); ++axis) slice = slice * limits[axis] + indices[i * limits.rank() + axis];
  return slice;
}

}  // namespace hr::ops
