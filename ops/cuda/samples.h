// Two kernels with which a library's routine is tried out. Each comment ends with the kernel's arguments.
#pragma once

#include "ops/gpu/anywhere.h"

namespace hr::cuda {

// Makes up an operand. Its numbers are eighths from -1 to 1, which no precision rounds. (result)
struct Sample {
  using Types = gpu::Floats;

  enum Kind : uint8_t { kNumbers, kSomeNan, kAllNan, kAllBottom };

  HR_ANYWHERE int64_t count() const { return size; }

  template <class T>
  HR_ANYWHERE void Run(const gpu::Args& args, int64_t item) const {
    constexpr uint64_t kOdd = 0x9E3779B97F4A7C15;
    uint64_t bits = (seed << 48) + item + 1;
    for (int round = 0; round < 3; ++round) bits = bits * kOdd ^ bits * kOdd >> 32;
    const bool nan = kind == kAllNan || (kind == kSomeNan && bits >> 62 == 0);
    const T number = kind == kAllBottom ? gpu::Bottom<T>() : T(static_cast<int>(bits % 17) - 8) / 8;
    args.at<T>(0)[item] = nan ? T(gpu::BitCast<float>(0x7FC00000U)) : number;
  }

  DType dtype;
  Kind kind;
  uint64_t seed;
  int64_t size;
};

// Sets a flag if two results differ by more than rounding to bfloat16 explains. (found, wanted, int32 flag)
struct Compare {
  using Types = gpu::Floats;

  HR_ANYWHERE int64_t count() const { return size; }

  template <class T>
  HR_ANYWHERE void Run(const gpu::Args& args, int64_t item) const {
    const T found = args.at<T>(0)[item], wanted = args.at<T>(1)[item], size = gpu::scalar::Abs(wanted);
    const bool close = size <= gpu::Highest<T>() && gpu::scalar::Abs(found - wanted) <= T(0.005) + size / 100;
    if (!close && found != wanted && (found == found || wanted == wanted)) *args.at<int32_t>(2) = 1;
  }

  DType dtype;
  int64_t size;
};

}  // namespace hr::cuda
