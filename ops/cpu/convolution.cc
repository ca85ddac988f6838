// Convolution and transposed convolution, as matrix products.
#include <algorithm>
#include <cstdlib>
#include <vector>

#include "ops/cpu/depthwise.h"
#include "ops/cpu/gemm.h"
#include "ops/cpu/padded_images.h"
#include "ops/cpu/rows.h"
#include "ops/cpu/winograd.h"

namespace hr::cpu {
namespace {

// Each output pixel is a row of the left operand, and the taps of its window are the row's segments.
GemmLayout AsGemm(const PaddedImages& images, int64_t groups, int64_t filters) {
  const Sliding& sliding = images.sliding();
  GemmLayout layout = {.rows = sliding.batch * sliding.Total(&Slide::output),
                       .row_starts = images.Windows(),
                       .right_matrices = groups,
                       .right_matrix_stride = filters / groups,
                       .right_row_stride = filters,
                       .columns = filters / groups,
                       .output_stride = filters};
  for (const int64_t tap : images.Taps()) layout.segments.push_back({tap, sliding.channels / groups});
  for (int64_t group = 1; group < groups; ++group) {
    layout.products.push_back(
        {group * (sliding.channels / groups), group, group * layout.columns, group * layout.columns});
  }
  return layout;
}

// The images are input 0, or for a `flipped` filter input 2. `sliding` describes them before they are padded.
absl::StatusOr<Kernel> Multiply(PrepareContext& c, const Sliding& sliding, const PaddedImages& images,
                                GemmLayout layout, bool flipped) {
  WinogradKernel winograd;
  if (layout.products.size() == 1 && !images.spaced() && SuitsWinograd(c, sliding, layout.columns)) {
    HR_ASSIGN_OR_RETURN(winograd, PrepareWinograd(c, sliding, layout.columns, flipped));
  }
  HR_ASSIGN_OR_RETURN(Gemm gemm, Gemm::Prepare(c, std::move(layout), /*keep=*/!winograd));
  return [=, winograd = std::move(winograd), gemm = std::move(gemm)](RunContext& run) {
    const void* input = run.input(flipped ? 2 : 0);
    if (!winograd || !winograd(run, input)) gemm.Run(run, images.Fill(run, input), run.output());
    return absl::OkStatus();
  };
}

// A transposed convolution is an ordinary one with the filter flipped, over pixels that are set a stride apart.
absl::StatusOr<Kernel> TransposeByFlipping(PrepareContext& c, const Sliding& forward, int64_t groups, int64_t filters) {
  Sliding back = {.batch = forward.batch, .channels = filters};
  std::array<int64_t, 3> spacing;
  for (int a = 0; a < 3; ++a) {
    const Slide& axis = forward.axes[a];
    spacing[a] = axis.stride;
    back.axes[a] = {(axis.output - 1) * axis.stride + 1, axis.input, axis.window, 1, axis.dilation,
                    axis.At(0, axis.window - 1)};
  }
  const PaddedImages images(c, back, spacing);
  if (IsDepthwise(c, forward, groups, filters)) {
    HR_ASSIGN_OR_RETURN(ImageKernel convolve, PrepareDepthwise(c, images.sliding(), /*flipped=*/true));
    return [=, convolve = std::move(convolve)](RunContext& run) {
      convolve(run, images.Fill(run, run.input(2)));
      return absl::OkStatus();
    };
  }
  GemmLayout layout = AsGemm(images, groups, forward.channels);
  std::ranges::reverse(layout.segments);
  layout.right_matrix_stride = filters / groups;
  layout.right_row_stride = 1;
  layout.right_column_stride = filters;
  layout.right_runs = forward.Total(&Slide::window);
  layout.right_run_stride = layout.columns * filters;
  return Multiply(c, back, images, std::move(layout), /*flipped=*/true);
}

// Finds the shares that fall on a place along one axis, with one division however many taps there are.
class Covers {
 public:
  Covers(const Slide& axis, int64_t window_stride, int64_t tap_stride)
      : axis_(axis), window_stride_(window_stride), tap_stride_(tap_stride), taps_(axis.window) {
    for (int64_t tap = 0; tap < axis.window; ++tap) taps_[tap] = std::lldiv(tap * axis.dilation, axis.stride);
  }

  std::lldiv_t InStrides(int64_t place) const { return std::lldiv(place + axis_.padding, axis_.stride); }

  template <class Fn>
  void ForEachOffset(std::lldiv_t place, Fn fn) const {
    for (int64_t tap = 0; tap < axis_.window; ++tap) {
      const int64_t position = place.quot - taps_[tap].quot;
      if (place.rem == taps_[tap].rem && position >= 0 && position < axis_.output) {
        fn(position * window_stride_ + tap * tap_stride_);
      }
    }
  }

 private:
  Slide axis_;
  int64_t window_stride_;
  int64_t tap_stride_;
  std::vector<std::lldiv_t> taps_;  // how far each reaches, in strides
};

// One product gives each window's share for each of its taps. Each pixel then adds up the shares that fall on it.
absl::StatusOr<Kernel> TransposeByShares(PrepareContext& c, const Sliding& sliding, int64_t filters) {
  const auto& [depth, height, width] = sliding.axes;
  const int64_t taps = sliding.Total(&Slide::window), windows = sliding.batch * sliding.Total(&Slide::output);
  const int64_t pixel_bytes = sliding.channels * SizeOf(c.output_type());
  GemmLayout layout = {.rows = windows,
                       .segments = {{0, filters}},
                       .right_row_stride = 1,
                       .right_column_stride = filters,
                       .columns = taps * sliding.channels,
                       .output_stride = taps * sliding.channels};
  layout.row_starts.Add(windows, {filters});
  HR_ASSIGN_OR_RETURN(Gemm gemm, Gemm::Prepare(c, std::move(layout)));
  const int64_t shares = c.Reserve(Dim(windows) * taps * pixel_bytes);
  const int64_t lists = c.Reserve(Dim(c.threads()) * (taps + kListGap) * sizeof(void*));
  const auto combine = FindRowKernels(Reduction::kSum, c.output_type()).combine;
  const Ints strides = Strides({sliding.batch, depth.output, height.output, width.output, depth.window, height.window,
                                width.window, pixel_bytes});
  const Covers zs(depth, strides[1], strides[4]), ys(height, strides[2], strides[5]), xs(width, strides[3], strides[6]);

  return [=, gemm = std::move(gemm)](RunContext& run) {
    gemm.Run(run, run.input(2), run.scratch(shares));
    const int64_t planes = sliding.axes[0].input, rows = sliding.axes[1].input, pixels = sliding.axes[2].input;
    const int64_t cost = pixels * (20 + taps * (2 + pixel_bytes / 24));
    run.ParallelFor(sliding.batch * planes * rows, cost, [&](int64_t begin, int64_t end, int worker) {
      const void** list = run.scratch<const void*>(lists) + worker * (taps + kListGap);
      for (int64_t row = begin; row < end; ++row) {
        const char* image = run.scratch<char>(shares) + row / rows / planes * strides[0];
        const std::lldiv_t plane = zs.InStrides(row / rows % planes), line = ys.InStrides(row % rows);
        for (int64_t pixel = 0; pixel < pixels; ++pixel) {
          const std::lldiv_t place = xs.InStrides(pixel);
          int64_t count = 0;
          zs.ForEachOffset(plane, [&](int64_t z) {
            ys.ForEachOffset(line, [&](int64_t y) {
              xs.ForEachOffset(place, [&](int64_t x) { list[count++] = image + z + y + x; });
            });
          });
          combine(list, count, run.output<char>() + (row * pixels + pixel) * pixel_bytes, sliding.channels, 1);
        }
      }
    });
    return absl::OkStatus();
  };
}

}  // namespace

absl::StatusOr<Kernel> PrepareConvolution(PrepareContext& c, const Sliding& sliding, int64_t groups, int64_t filters) {
  if (!IsDepthwise(c, sliding, groups, filters)) {
    const PaddedImages images(c, sliding);
    return Multiply(c, sliding, images, AsGemm(images, groups, filters), /*flipped=*/false);
  }
  HR_ASSIGN_OR_RETURN(ImageKernel convolve, PrepareDepthwise(c, sliding, /*flipped=*/false));
  return [convolve = std::move(convolve)](RunContext& run) {
    convolve(run, run.input(0));
    return absl::OkStatus();
  };
}

// Flipping needs no room for shares, but multiplies the zeros that a stride brings, and few channels leave its vectors
// half empty.
absl::StatusOr<Kernel> PrepareTransposedConvolution(PrepareContext& c, const Sliding& sliding, int64_t groups,
                                                    int64_t filters) {
  constexpr int64_t kFewChannels = 8;
  const bool strided = std::ranges::any_of(sliding.axes, [](const Slide& axis) { return axis.stride > 1; });
  if (groups == 1 && (strided || sliding.channels < kFewChannels)) return TransposeByShares(c, sliding, filters);
  return TransposeByFlipping(c, sliding, groups, filters);
}

}  // namespace hr::cpu
