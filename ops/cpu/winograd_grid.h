// Where the tiles of Winograd's algorithm lie in a batch of images.
#pragma once

#include <array>
#include <vector>

#include "core/memory.h"
#include "ops/cpu/sliding.h"
#include "ops/cpu/winograd_tiles.h"

namespace hr::cpu {

// Rough cycles to transform one channel of one tile.
inline constexpr int64_t kInputCycles = 12, kOutputCycles = 16;

// An odd number of cache lines of floats, so that the points do not evict each other.
inline int64_t Pitch(int64_t elements) {
  constexpr int64_t kLine = kAlignment / sizeof(float);
  return (CeilDiv(elements, kLine) | 1) * kLine;
}

inline int64_t TilesAlong(const Slide& axis) { return CeilDiv(axis.output, kTileSide); }
inline int64_t CountTiles(const Sliding& s) { return s.batch * TilesAlong(s.axes[1]) * TilesAlong(s.axes[2]); }

class WinogradGrid {
 public:
  // Where a tile's first output pixel is.
  struct Place {
    int64_t image, y, x;
  };

  WinogradGrid(const Sliding& sliding, int64_t filters)
      : sliding_(sliding), filters_(filters), zeros_(std::max(sliding.channels, filters)) {}

  const Sliding& sliding() const { return sliding_; }

  Place PlaceOf(int64_t tile) const {
    const int64_t down = TilesAlong(sliding_.axes[1]), across = TilesAlong(sliding_.axes[2]);
    return {tile / across / down, tile / across % down * kTileSide, tile % across * kTileSide};
  }

  // The pixels that a tile reads, and those that it writes. Zeros stand for what lies outside the image.
  std::array<const float*, kPoints> Inputs(const float* images, int64_t tile) const {
    const Slide &height = sliding_.axes[1], &width = sliding_.axes[2];
    const auto [image, y, x] = PlaceOf(tile);
    return Pixels<kPointsSide>(images, {image, y - height.padding, x - width.padding}, height.input, width.input,
                               sliding_.channels);
  }
  std::array<const float*, size_t{kTileSide} * kTileSide> Outputs(const float* images, int64_t tile) const {
    return Pixels<kTileSide>(images, PlaceOf(tile), sliding_.axes[1].output, sliding_.axes[2].output, filters_);
  }

 private:
  template <size_t kSide>
  std::array<const float*, kSide * kSide> Pixels(const float* images, Place corner, int64_t height, int64_t width,
                                                 int64_t channels) const {
    std::array<const float*, kSide * kSide> pixels;
    const float** pixel = pixels.data();
    for (int64_t y = corner.y; y < corner.y + int64_t{kSide}; ++y) {
      for (int64_t x = corner.x; x < corner.x + int64_t{kSide}; ++x) {
        const bool inside = y >= 0 && y < height && x >= 0 && x < width;
        *pixel++ = inside ? images + ((corner.image * height + y) * width + x) * channels : zeros_.data();
      }
    }
    return pixels;
  }

  Sliding sliding_;
  int64_t filters_;
  std::vector<float> zeros_;
};

}  // namespace hr::cpu
