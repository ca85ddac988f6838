// Include this before any Highway header. Each target compiles every SIMD file once more, so only those that gain
// something are kept: AVX-512, AVX2 and SSE2, or NEON. The tiles are arrays of vectors, which SVE does not allow.
#pragma once

#define HWY_DISABLED_TARGETS \
  (HWY_AVX10_2 | HWY_AVX3_SPR | HWY_AVX3_ZEN4 | HWY_AVX3_DL | HWY_SSE4 | HWY_SSSE3 | HWY_ALL_SVE | HWY_NEON_BF16)

// For loops over a tile's registers, which must leave no index behind.
#define HR_UNROLL _Pragma("GCC unroll 16")
