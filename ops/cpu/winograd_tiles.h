// The transforms of Winograd's F(4x4, 3x3), in float. A tile of 4x4 output pixels reads 6x6 input pixels. Once those
// and the filter are evaluated at 6x6 points, the convolution is one matrix product for each point: a quarter of the
// work.
#pragma once

#include <cstdint>

#include "ops/cpu/tiles.h"

namespace hr::cpu {

inline constexpr int kTileSide = 4;
inline constexpr int kPointsSide = 6;
inline constexpr int kPoints = kPointsSide * kPointsSide;
inline constexpr int64_t kFewestWinogradChannels = 16;  // they must fill the widest vector

// Each works on `channels` neighbouring channels. The values at one point lie `pitch` elements after those at the last.
struct WinogradKernels {
  void (*input)(const float* const* pixels, int64_t channels, float* points, int64_t pitch);
  // `taps` is [9][channels].
  void (*filter)(const float* taps, int64_t channels, float* points, int64_t pitch);
  // Writes the first `height` by `width` pixels of a tile, in an image whose rows have `row_pixels`. Returns false if a
  // sum is not finite.
  bool (*output)(const float* points, int64_t pitch, const Destination& to, int64_t row_pixels, int64_t height,
                 int64_t width);

  // For the gradient of a filter, the transposes of the last two. The second returns false if a sum is not finite.
  void (*of_output)(const float* const* pixels, int64_t channels, float* points, int64_t pitch);
  bool (*of_filter)(const float* points, int64_t pitch, int64_t channels, float* taps, int64_t tap_pitch);
};

WinogradKernels FindWinogradKernels();

}  // namespace hr::cpu
