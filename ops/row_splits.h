// Row splits, which cut a flat vector into rows: row i runs from splits[i] up to splits[i + 1].
#pragma once

#include <cstdint>
#include <limits>

#include "ops/common.h"
#include "ops/sparse.h"

namespace hr::ops {

// The `count` splits in an input, which must cover all of `total` items.
inline absl::StatusOr<Ints> ReadSplits(const RunContext& run, int input, DType dtype, int64_t count, int64_t total) {
  Ints splits = ReadInts(run, input, dtype, count);
  if (count > 0) HR_RETURN_IF_ERROR(CheckSplits(splits, total));
  return splits;
}

inline absl::Status WriteSplits(RunContext& run, int output, DType dtype, const Ints& splits) {
  HR_REQUIRE(dtype == kInt64 || splits.empty() || splits.back() <= std::numeric_limits<int32_t>::max(), "it gives ",
             splits.back(), " values, which are too many for splits of type ", dtype);
  FindConverter(kInt64, dtype)(splits.data(), run.output(output), splits.size());
  return absl::OkStatus();
}

}  // namespace hr::ops
