// Aligned, shared blocks of memory. Running out is an error and never a crash.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "core/dtype.h"
#include "core/shape.h"
#include "core/status.h"

namespace hr {

inline constexpr int64_t kAlignment = 64;

constexpr int64_t CeilDiv(int64_t a, int64_t b) { return a / b + (a % b > 0 ? 1 : 0); }
constexpr int64_t RoundUp(int64_t a, int64_t multiple) { return CeilDiv(a, multiple) * multiple; }

// The size of a tensor of a known shape; an error if the machine could not hold it. The kernel would grant such
// a request, and then kill the process when it was used.
absl::StatusOr<int64_t> TensorBytes(DType dtype, const Shape& shape);

// One heap allocation. The block starts with `strings` empty std::strings, and is otherwise uninitialised.
absl::StatusOr<std::shared_ptr<void>> AllocateBlock(int64_t bytes, int64_t strings = 0);

// Such as "1.5 GiB".
std::string FormatBytes(double bytes);

}  // namespace hr
