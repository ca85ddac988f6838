#include <algorithm>

#include "ops/cpu/rows.h"
#include "ops/cpu/sliding.h"

namespace hr::cpu {
namespace {

// The part of a window that lies within the input.
struct Range {
  Range(const Slide& axis, int64_t position)
      : begin(std::max<int64_t>(axis.At(position, 0), 0)), end(std::min(axis.At(position, axis.window), axis.input)) {}

  int64_t begin;
  int64_t end;
};

}  // namespace

absl::StatusOr<Kernel> PreparePool(PrepareContext& c, const Sliding& sliding, bool average) {
  int64_t taps = 1;
  for (const Slide& axis : sliding.axes) taps *= std::min(axis.window, axis.input);
  const int64_t lists = c.Reserve(Dim(c.threads()) * (taps + kListGap) * sizeof(void*));
  const int64_t pixel_bytes = sliding.channels * SizeOf(c.output_type());
  const Reduction maximum = c.input(0).rank() == 4 ? Reduction::kMaxOfNumbers : Reduction::kMax;
  const auto combine = FindRowKernels(average ? Reduction::kSum : maximum, c.output_type()).combine;
  return [=](RunContext& run) {
    const auto& [depth, height, width] = sliding.axes;
    const int64_t cost = width.output * (20 + taps * (2 + pixel_bytes / 24));
    run.ParallelFor(sliding.batch * depth.output * height.output, cost, [&](int64_t begin, int64_t end, int worker) {
      const void** list = run.scratch<const void*>(lists) + worker * (taps + kListGap);
      for (int64_t row = begin; row < end; ++row) {
        const int64_t plane = row / height.output, image = plane / depth.output;
        const Range zs(depth, plane % depth.output), ys(height, row % height.output);
        for (int64_t position = 0; position < width.output; ++position) {
          const Range xs(width, position);
          int64_t count = 0;
          for (int64_t z = zs.begin; z < zs.end; ++z) {
            for (int64_t y = ys.begin; y < ys.end; ++y) {
              const char* line =
                  run.input<char>(0) + ((image * depth.input + z) * height.input + y) * width.input * pixel_bytes;
              for (int64_t x = xs.begin; x < xs.end; ++x) list[count++] = line + x * pixel_bytes;
            }
          }
          char* out = run.output<char>() + (row * width.output + position) * pixel_bytes;
          combine(list, count, out, sliding.channels, average ? count : 1);
        }
      }
    });
    return absl::OkStatus();
  };
}

}  // namespace hr::cpu
