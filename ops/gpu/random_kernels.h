// Kernels that make numbers. Each comment ends with the kernel's arguments.
#pragma once

#include "ops/gpu/anywhere.h"

namespace hr::gpu {

// (result)
struct Range {
  using Types = Numbers;

  HR_ANYWHERE int64_t count() const { return size; }

  template <class T>
  HR_ANYWHERE void Run(const Args& args, int64_t item) const {
    T ends[2];
    memcpy(ends, start_and_delta, sizeof ends);
    args.at<T>(0)[item] = scalar::Add(ends[0], scalar::Mul(static_cast<T>(item), ends[1]));
  }

  DType dtype;
  int64_t size;
  char start_and_delta[16];
};

// What changes from one run to the next. It lies in device memory, so that a recorded launch can be replayed.
struct Draw {
  uint64_t key, stream, block;  // see cpu::Philox
  uint64_t low, range;          // of integers
};

// Each item takes its blocks from where the CPU takes them, so both give the same numbers. (draw, result)
struct Random {
  using Types = Among<float, double, Half, Bfloat16, uint32_t, uint64_t>;

  enum Kind : uint8_t { kUniform, kNormal, kTruncatedNormal };

  struct Block {
    uint32_t words[4];
  };

  HR_ANYWHERE int64_t count() const { return (size + per_block - 1) / per_block; }

  template <class T>
  HR_ANYWHERE void Run(const Args& args, int64_t item) const {
    const Draw draw = *args.at<Draw>(0);
    constexpr int kCount = sizeof(T) == 8 ? 2 : 4;
    const int64_t wanted = size - item * kCount < kCount ? size - item * kCount : kCount;
    T* out = args.at<T>(1) + item * kCount;
    if constexpr (Integer<T>) {
      const Block block = BlockAt(draw, item);
      for (int i = 0; i < wanted; ++i) {
        T bits;
        memcpy(&bits, block.words + i * (4 / kCount), sizeof bits);
        out[i] = draw.range == 0 ? bits : static_cast<T>(draw.low + bits % static_cast<T>(draw.range));
      }
    } else {
      using Real = decltype(Uniform<T>(Block(), 0));
      constexpr uint64_t kStretch = uint64_t{kCount} * 64;  // blocks, from which an item keeps the first that will do
      for (int64_t kept = 0, round = 0; kept < wanted; ++round) {
        const Block block = BlockAt(draw, kind == kTruncatedNormal ? item * kStretch + round : item);
        for (int i = 0; i < kCount && kept < wanted; ++i) {
          const Real x = kind == kUniform ? Uniform<T>(block, i) : Normal<Real>(block, i);
          if (kind != kTruncatedNormal || scalar::Abs(x) < 2) out[kept++] = Convert<T>(x);
        }
      }
    }
  }

  // Philox 4x32-10.
  HR_ANYWHERE static Block BlockAt(const Draw& draw, uint64_t offset) {
    uint64_t low = draw.block + offset, high = draw.stream + (low < offset ? 1 : 0);
    auto key0 = static_cast<uint32_t>(draw.key), key1 = static_cast<uint32_t>(draw.key >> 32);
    for (int round = 0; round < 10; ++round, key0 += 0x9E3779B9, key1 += 0xBB67AE85) {
      const uint64_t first = (low & 0xFFFFFFFF) * 0xD2511F53, second = (high & 0xFFFFFFFF) * 0xCD9E8D57;
      low = ((second ^ low) >> 32 ^ key0) | second << 32;
      high = ((first ^ high) >> 32 ^ key1) | first << 32;
    }
    return {{static_cast<uint32_t>(low), static_cast<uint32_t>(low >> 32), static_cast<uint32_t>(high),
             static_cast<uint32_t>(high >> 32)}};
  }

  // A half type gets only the bits that it can hold, or rounding could reach 1.
  template <class T>
  HR_ANYWHERE static auto Uniform(const Block& block, int i) {
    if constexpr (kSame<T, double>) {
      const uint32_t* pair = block.words + i + i;
      return BitCast<double>(uint64_t{0x3FF00000 | (pair[0] & 0xFFFFF)} << 32 | pair[1]) - 1;
    } else {
      constexpr int kLacking = kSame<T, Half> ? 13 : kSame<T, Bfloat16> ? 16 : 0;
      return BitCast<float>(0x3F800000 | (block.words[i] << kLacking & 0x7FFFFF)) - 1;
    }
  }

  // Box and Muller's method.
  template <class T>
  HR_ANYWHERE static T Normal(const Block& block, int i) {
    const T radius = scalar::Sqrt(-2 * scalar::Log(scalar::Max(Uniform<T>(block, i & ~1), T(1e-7))));
    const T angle = Uniform<T>(block, i | 1) * T(6.283185307179586);
    return radius * (i % 2 == 0 ? scalar::Sin(angle) : scalar::Cos(angle));
  }

  DType dtype;
  Kind kind;
  int per_block;  // elements: 2 of 8 bytes, or else 4
  int64_t size;
};

}  // namespace hr::gpu
