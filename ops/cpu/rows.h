// The innermost kernels of reductions, pooling and softmax.
#pragma once

#include <cstdint>

#include "core/dtype.h"

namespace hr::cpu {

// kMaxOfNumbers passes over NaNs and never goes below the lowest finite number, as TensorFlow's MaxPool does.
enum class Reduction : uint8_t { kSum, kProduct, kMax, kMin, kMaxOfNumbers };

// Workers' lists of rows are kept this many pointers apart, so that no two share a cache line.
inline constexpr int64_t kListGap = 16;

// Reducing nothing gives the reduction's identity. The result is divided by `divisor`, which is 1 but for a mean.
struct RowKernels {
  // Reduces each of `count` contiguous rows to one element.
  void (*reduce)(const void* rows, int64_t count, int64_t length, void* out, int64_t divisor);
  // Reduces `count` rows to one row.
  void (*combine)(const void* const* rows, int64_t count, void* out, int64_t length, int64_t divisor);
};

// For bool, which has kMax and kMin, and for any number type but the halves.
RowKernels FindRowKernels(Reduction reduction, DType dtype);

// Of `count` contiguous rows of float or double.
using SoftmaxKernel = void (*)(const void* rows, int64_t count, int64_t length, void* out, bool logarithm);
SoftmaxKernel FindSoftmaxKernel(DType dtype);

}  // namespace hr::cpu
