#include <cstring>

#include "ops/cpu/gemm.h"
#include "ops/cpu/rows.h"
#include "ops/cpu/sliding.h"

namespace hr::cpu {
namespace {

// The same slide over an input to which its padding has been added.
Sliding WithPaddingInside(Sliding sliding) {
  for (Slide& axis : sliding.axes) {
    axis.input =
        std::max(axis.input, axis.At(axis.output - 1, axis.window - 1) + 1) + std::max<int64_t>(axis.padding, 0);
    axis.padding = std::min<int64_t>(axis.padding, 0);
  }
  return sliding;
}

void Pad(RunContext& run, const Sliding& from, const Sliding& to, int64_t pixel_bytes, char* padded) {
  const auto& [depth, height, width] = from.axes;
  const int64_t row_bytes = to.axes[2].input * pixel_bytes;
  const int64_t before = (width.padding - to.axes[2].padding) * pixel_bytes, inside = width.input * pixel_bytes;
  run.ParallelFor(from.batch * to.axes[0].input * to.axes[1].input, 20 + row_bytes / 8,
                  [&](int64_t begin, int64_t end, int) {
                    for (int64_t row = begin; row < end; ++row) {
                      const int64_t plane = row / to.axes[1].input, image = plane / to.axes[0].input;
                      const int64_t z = plane % to.axes[0].input + to.axes[0].padding - depth.padding;
                      const int64_t y = row % to.axes[1].input + to.axes[1].padding - height.padding;
                      char* out = padded + row * row_bytes;
                      if (!depth.Contains(z) || !height.Contains(y) || inside == 0) {
                        std::memset(out, 0, row_bytes);
                        continue;
                      }
                      std::memset(out, 0, before);
                      std::memcpy(out + before,
                                  run.input<char>(0) + ((image * depth.input + z) * height.input + y) * inside, inside);
                      std::memset(out + before + inside, 0, row_bytes - before - inside);
                    }
                  });
}

// Each output pixel is a row of the left operand, and the taps of its window are the row's segments.
GemmLayout AsGemm(const Sliding& sliding, int64_t groups, int64_t filters) {
  const auto& [depth, height, width] = sliding.axes;
  const Ints strides = Strides({sliding.batch, depth.input, height.input, width.input, sliding.channels});
  GemmLayout layout = {.rows = sliding.batch * sliding.Total(&Slide::output),
                       .right_matrices = groups,
                       .right_matrix_stride = filters / groups,
                       .right_row_stride = filters,
                       .columns = filters / groups,
                       .output_stride = filters};
  layout.row_starts.Add(sliding.batch, {strides[0]});
  Axes<1> window;
  int64_t corner = 0;
  for (int a = 1; const Slide& axis : sliding.axes) {
    layout.row_starts.Add(axis.output, {axis.stride * strides[a]});
    corner -= axis.padding * strides[a];
    window.Add(axis.window, {axis.dilation * strides[a++]});
  }
  Odometer<1> tap(window, 0);
  for (int64_t i = 0; i < window.count(); ++i, tap.Next())
    layout.segments.push_back({corner + tap.offset(), sliding.channels / groups});
  for (int64_t group = 1; group < groups; ++group) {
    layout.products.push_back(
        {group * (sliding.channels / groups), group, group * layout.columns, group * layout.columns});
  }
  return layout;
}

// Calls `fn(tap, position)` for each tap of each window that covers `place`.
template <class Fn>
void ForEachWindowOver(const Slide& axis, int64_t place, Fn fn) {
  for (int64_t tap = 0; tap < axis.window; ++tap) {
    const int64_t start = place - axis.At(0, tap);
    if (start >= 0 && start % axis.stride == 0 && start / axis.stride < axis.output) fn(tap, start / axis.stride);
  }
}

}  // namespace

absl::StatusOr<Kernel> PrepareConvolution(PrepareContext& c, const Sliding& sliding, int64_t groups, int64_t filters) {
  const DType dtype = c.output_type();
  if (groups > 1 && groups == sliding.channels && groups == filters && c.input(0).rank() == 4 &&
      kFloats.contains(dtype)) {
    return PrepareDepthwise(c, sliding);
  }
  const Sliding padded = WithPaddingInside(sliding);
  const bool pads = !std::ranges::equal(sliding.axes, padded.axes, {}, &Slide::input, &Slide::input);
  const int64_t pixel_bytes = sliding.channels * SizeOf(dtype);
  const Dim padded_bytes =
      Dim(sliding.batch) * padded.axes[0].input * padded.axes[1].input * padded.axes[2].input * pixel_bytes;
  const int64_t scratch = c.Reserve(pads ? padded_bytes : 0);
  HR_ASSIGN_OR_RETURN(Gemm gemm, Gemm::Prepare(c, AsGemm(padded, groups, filters)));
  return [=, gemm = std::move(gemm)](RunContext& run) {
    if (pads) Pad(run, sliding, padded, pixel_bytes, run.scratch<char>(scratch));
    gemm.Run(run, pads ? run.scratch(scratch) : run.input(0), run.output());
    return absl::OkStatus();
  };
}

// One product gives each window's share for each of its taps. Each pixel then adds up the shares that fall on it.
absl::StatusOr<Kernel> PrepareTransposedConvolution(PrepareContext& c, const Sliding& sliding, int64_t filters) {
  const int64_t taps = sliding.Total(&Slide::window), windows = sliding.batch * sliding.Total(&Slide::output);
  const int64_t pixel_bytes = sliding.channels * SizeOf(c.output_type());
  GemmLayout layout = {.rows = windows,
                       .segments = {{0, filters}},
                       .right_row_stride = 1,
                       .right_column_stride = filters,
                       .columns = taps * sliding.channels,
                       .output_stride = taps * sliding.channels};
  layout.row_starts.Add(windows, {filters});
  std::optional<Gemm> gemm;
  if (windows > 0) {
    HR_ASSIGN_OR_RETURN(gemm, Gemm::Prepare(c, std::move(layout)));
  }
  const int64_t shares = c.Reserve(Dim(windows) * taps * pixel_bytes);
  const int64_t lists = c.Reserve(Dim(c.threads()) * (taps + kListGap) * sizeof(void*));
  const auto combine = FindRowKernels(Reduction::kSum, c.output_type()).combine;
  return [=, gemm = std::move(gemm)](RunContext& run) {
    if (gemm) gemm->Run(run, run.input(2), run.scratch(shares));
    const Slide &height = sliding.axes[1], &width = sliding.axes[2];
    run.ParallelFor(sliding.batch * height.input * width.input, taps * (40 + pixel_bytes / 16),
                    [&](int64_t begin, int64_t end, int worker) {
                      const void** list = run.scratch<const void*>(lists) + worker * (taps + kListGap);
                      for (int64_t pixel = begin; pixel < end; ++pixel) {
                        const int64_t row = pixel / width.input, image = row / height.input;
                        int64_t count = 0;
                        ForEachWindowOver(height, row % height.input, [&](int64_t tap_y, int64_t y) {
                          ForEachWindowOver(width, pixel % width.input, [&](int64_t tap_x, int64_t x) {
                            const int64_t window = (image * height.output + y) * width.output + x;
                            list[count++] = run.scratch<char>(shares) +
                                            (window * taps + tap_y * width.window + tap_x) * pixel_bytes;
                          });
                        });
                        combine(list, count, run.output<char>() + pixel * pixel_bytes, sliding.channels, 1);
                      }
                    });
    return absl::OkStatus();
  };
}

}  // namespace hr::cpu
