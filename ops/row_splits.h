// Row splits, which cut a flat vector into rows: row i runs from splits[i] up to splits[i + 1].
#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

#include "ops/common.h"

namespace hr::ops {

// The `count` splits in an input, which must cover all of `total` items.
inline absl::StatusOr<Ints> ReadSplits(const RunContext& run, int input, DType dtype, int64_t count, int64_t total) {
  const Ints splits = ToInts(Tensor::Borrow(dtype, {count}, run.input(input)));
  HR_REQUIRE(count == 0 || (splits.front() == 0 && splits.back() == total && std::ranges::is_sorted(splits)),
             "its splits must rise from 0 to ", total, ", the number of values");
  return splits;
}

inline absl::Status WriteSplits(RunContext& run, int output, DType dtype, const Ints& splits) {
  HR_REQUIRE(dtype == kInt64 || splits.empty() || splits.back() <= std::numeric_limits<int32_t>::max(), "it gives ",
             splits.back(), " values, which are too many for splits of type ", dtype);
  FindConverter(kInt64, dtype)(splits.data(), run.output(output), splits.size());
  return absl::OkStatus();
}

}  // namespace hr::ops
