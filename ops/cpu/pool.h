// Which pixels a pool's windows cover.
#pragma once

#include <algorithm>

#include "ops/cpu/sliding.h"

namespace hr::cpu {

// The windows of one row of the output. Rows and pixels are numbered through the whole batch.
class PoolRow {
 public:
  PoolRow(const Sliding& sliding, int64_t row)
      : sliding_(sliding),
        image_(row / sliding.axes[1].output / sliding.axes[0].output),
        zs_(sliding.axes[0], row / sliding.axes[1].output % sliding.axes[0].output),
        ys_(sliding.axes[1], row % sliding.axes[1].output) {}

  static int64_t MostPixels(const Sliding& sliding) {
    int64_t pixels = 1;
    for (const Slide& axis : sliding.axes) pixels *= std::min(axis.window, axis.input);
    return pixels;
  }

  // Leaves out the padding.
  template <class Fn>
  void ForEachPixel(int64_t position, Fn fn) const {
    const auto& [depth, height, width] = sliding_.axes;
    const Range xs(width, position);
    for (int64_t z = zs_.begin; z < zs_.end; ++z) {
      for (int64_t y = ys_.begin; y < ys_.end; ++y) {
        const int64_t line = ((image_ * depth.input + z) * height.input + y) * width.input;
        for (int64_t x = xs.begin; x < xs.end; ++x) fn(line + x);
      }
    }
  }

 private:
  // The part of a window that lies within the input.
  struct Range {
    Range(const Slide& axis, int64_t position)
        : begin(std::max<int64_t>(axis.At(position, 0), 0)),
          end(std::min(axis.At(position, axis.window), axis.input)) {}

    int64_t begin;
    int64_t end;
  };

  const Sliding& sliding_;
  int64_t image_;
  Range zs_;
  Range ys_;
};

}  // namespace hr::cpu
