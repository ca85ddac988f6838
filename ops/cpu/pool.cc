#include "ops/cpu/pool.h"

#include "ops/cpu/rows.h"

namespace hr::cpu {

absl::StatusOr<Kernel> PreparePool(PrepareContext& c, const Sliding& sliding, bool average) {
  const int64_t taps = PoolRow::MostPixels(sliding);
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
        const PoolRow windows(sliding, row);
        for (int64_t position = 0; position < width.output; ++position) {
          int64_t count = 0;
          windows.ForEachPixel(position,
                               [&](int64_t pixel) { list[count++] = run.input<char>(0) + pixel * pixel_bytes; });
          char* out = run.output<char>() + (row * width.output + position) * pixel_bytes;
          combine(list, count, out, sliding.channels, average ? count : 1);
        }
      }
    });
    return absl::OkStatus();
  };
}

}  // namespace hr::cpu
