#include "ops/cpu/tiles.h"

#include <algorithm>

#include "core/dispatch.h"
#include "ops/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/tiles.cc"
#include "hwy/foreach_target.h"

#include "ops/cpu/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hr::cpu::HWY_NAMESPACE {
namespace {

template <class T>
struct Kernels {
  using D = Math<T>::D;
  using V = Math<T>::V;
  static constexpr int64_t kLanes = Math<T>::kLanes;
  static constexpr int64_t kPanel = 2 * kLanes;

  template <int R, int W>
  static HWY_INLINE void Multiply(const GemmStrip& job, int64_t row, int64_t column, int64_t columns,
                                  const char*& ahead) {
    Tile<T, R, W> tile;
    const int64_t panel_stride = job.panel_stride, ahead_step = ahead < job.ahead_end ? job.ahead_step : 0;
    const T* b = static_cast<const T*>(job.panels) + static_cast<size_t>(column) / kPanel * panel_stride;
    const T* a[R];
    HR_UNROLL for (int r = 0; r < R; ++r) a[r] = static_cast<const T*>(job.rows[row + r]);
    const auto add_term = [&](int64_t k) HWY_ATTR __attribute__((always_inline)) {
      V right[W];
      HR_UNROLL for (int w = 0; w < W; ++w) right[w] = hn::Load(D(), b + w / 2 * panel_stride + w % 2 * kLanes);
      HR_UNROLL for (int r = 0; r < R; ++r) {
        const V left = hn::Set(D(), a[r][k]);
        HR_UNROLL for (int w = 0; w < W; ++w) tile.cells[r][w] = hn::MulAdd(left, right[w], tile.cells[r][w]);
      }
      b += kPanel;
      tile.Pin();
    };
    for (const Segment segment : job.segments) {
      int64_t k = segment.offset;
      for (const int64_t end = k + (segment.length & -kTermsPerPrefetch); k != end; k += kTermsPerPrefetch) {
        __builtin_prefetch(ahead, 0, 2);
        ahead += ahead_step;
        HR_UNROLL for (int i = 0; i < kTermsPerPrefetch; ++i) add_term(k + i);
      }
      for (; k != segment.offset + segment.length; ++k) add_term(k);
    }
    tile.Store(job.to, row, column, R, columns);
  }

  // The rows from `begin` up to `end`, R at a time, in tiles of W vectors from column `first` up to `last`.
  template <int R, int W>
  static HWY_NOINLINE const char* Sweep(const GemmStrip& job, int64_t begin, int64_t end, int64_t first, int64_t last,
                                        const char* ahead) {
    for (int64_t row = begin; row < end; row += R) {
      for (int64_t column = first; column < last; column += W * kLanes) {
        Multiply<R, W>(job, row, column, std::min(W * kLanes, last - column), ahead);
      }
    }
    return ahead;
  }

  template <int R>
  static const char* MultiplyRows(const GemmStrip& job, int64_t begin, int64_t end, const char* ahead) {
    // Few rows take several panels at once, or each multiply-add would wait for the one before.
    constexpr int kWide = R == 1 ? 8 : R <= 3 ? 4 : 2;
    const int64_t columns = job.columns, wide = kWide > 2 ? columns & -(kWide * kLanes) : 0;
    const int64_t paired = std::min(columns, (columns + kLanes - 1) & -kPanel);
    if (wide > 0) ahead = Sweep<R, kWide>(job, begin, end, 0, wide, ahead);
    if (paired > wide) ahead = Sweep<R, 2>(job, begin, end, wide, paired, ahead);
    return paired < columns ? Sweep<R, 1>(job, begin, end, paired, columns, ahead) : ahead;
  }

  static void Gemm(const GemmStrip& job) {
    const int64_t rows = job.num_rows;
    if (rows == 1) return static_cast<void>(MultiplyRows<1>(job, 0, 1, job.ahead));
    if (rows == 2) return static_cast<void>(MultiplyRows<2>(job, 0, 2, job.ahead));
    // Fewer than four rows leave the multipliers idle, so the last tiles share what is left: 7 is 4 and 3, 8 is 4 and
    // 4, and 9 is 5 and 4.
    constexpr const char* (*kByRows[])(const GemmStrip&, int64_t, int64_t, const char*) = {
        MultiplyRows<3>, MultiplyRows<4>, MultiplyRows<5>};
    const int64_t odd = rows % kGemmRows, left = odd == 0 || odd > 3 || rows == 3 ? odd : odd + kGemmRows;
    const char* ahead = job.ahead;
    int64_t row = rows - left;
    if (row > 0) ahead = MultiplyRows<kGemmRows>(job, 0, row, ahead);
    for (int64_t count = left > kGemmRows ? (left + 1) / 2 : left; row < rows; row += count, count = rows - row) {
      ahead = kByRows[count - 3](job, row, row + count, ahead);
    }
  }

  template <int W, bool kFull>
  static HWY_INLINE void Convolve(const DepthwiseTile& job, int64_t pixel, int64_t channel, int64_t channels) {
    using Pixels = Tile<T, kDepthwisePixels, W>;
    Pixels tile;
    const int64_t shift = pixel / kDepthwisePixels * job.advance + channel;
    const T* weights = static_cast<const T*>(job.weights) + channel;
    const void* const* taps = job.inputs;
    for (int64_t tap = 0; tap < job.num_taps; ++tap, weights += job.to.stride, taps += kDepthwisePixels) {
      V weight[W];
      HR_UNROLL for (int w = 0; w < W; ++w) weight[w] = Pixels::template Load<kFull>(weights + w * kLanes, channels);
      HR_UNROLL for (int r = 0; r < kDepthwisePixels; ++r) {
        const T* input = static_cast<const T*>(taps[r]) + shift;
        HR_UNROLL for (int w = 0; w < W; ++w) {
          tile.cells[r][w] =
              hn::MulAdd(Pixels::template Load<kFull>(input + w * kLanes, channels), weight[w], tile.cells[r][w]);
        }
      }
    }
    tile.Store(job.to, pixel, channel, std::min<int64_t>(kDepthwisePixels, job.pixels - pixel), channels);
  }

  static void Depthwise(const DepthwiseTile& job) {
    const int64_t channels = job.to.stride;
    for (int64_t pixel = 0; pixel < job.pixels; pixel += kDepthwisePixels) {
      int64_t channel = 0;
      for (; channel + kPanel <= channels; channel += kPanel) Convolve<2, true>(job, pixel, channel, kPanel);
      for (; channel + kLanes <= channels; channel += kLanes) Convolve<1, true>(job, pixel, channel, kLanes);
      if (channel < channels) Convolve<1, false>(job, pixel, channel, channels - channel);
    }
  }

  // The last vector of channels may overlap the one before it.
  template <int kWindow, int kStride>
  static void Slide(const DepthwiseTile& job) {
    constexpr int kColumns = (kSlidingPixels - 1) * kStride + kWindow;
    const int64_t channels = job.to.stride;
    const void* const* const end = job.inputs + job.num_taps / kWindow * kColumns;
    for (int64_t pixel = 0, shift = 0; pixel < job.pixels; pixel += kSlidingPixels, shift += job.advance) {
      for (int64_t next = 0; next < channels; next += kLanes) {
        const int64_t channel = std::min(next, channels - kLanes);
        Tile<T, kSlidingPixels, 1> tile;
        const T* weights = static_cast<const T*>(job.weights) + channel;
        for (const void* const* inputs = job.inputs; inputs != end; inputs += kColumns) {
          V weight[kWindow];
          HR_UNROLL for (int tap = 0; tap < kWindow; ++tap, weights += channels) weight[tap] = hn::LoadU(D(), weights);
          _Pragma("GCC unroll 32") for (int column = 0; column < kColumns; ++column) {
            V x = hn::LoadU(D(), static_cast<const T*>(inputs[column]) + shift + channel);
            Math<T>::Pin(x);
            HR_UNROLL for (int tap = 0; tap < kWindow; ++tap) {
              const int start = column - tap;
              if (start < 0 || start % kStride != 0 || start / kStride >= kSlidingPixels) continue;
              V& sum = tile.cells[start / kStride][0];
              Math<T>::Pin(sum = hn::MulAdd(x, weight[tap], sum));
            }
          }
        }
        tile.template Finish<true>(job.to, job.to.index + pixel * channels + channel, channel, kSlidingPixels, kLanes);
      }
    }
  }

  // `left(pixel, w)` gives what vector `w` of the panel is multiplied by.
  template <int W, class Left>
  static HWY_NOINLINE void Correlate(const FilterTile& job, int64_t column, int64_t columns, Left left) {
    Tile<T, kGemmRows, W> tile;
    const int64_t step = job.step;
    const T* a[kGemmRows];
    HR_UNROLL for (int r = 0; r < kGemmRows; ++r) a[r] = static_cast<const T*>(job.rows[r]) + column;
    const T* b = static_cast<const T*>(job.panel) + column;
    for (const Segment segment : job.segments) {
      const T* const end = b + segment.length * kPanel;
      for (int64_t at = segment.offset; b != end; at += step, b += kPanel) {
        V right[W];
        HR_UNROLL for (int w = 0; w < W; ++w) right[w] = hn::Load(D(), b + w * kLanes);
        HR_UNROLL for (int r = 0; r < kGemmRows; ++r) {
          HR_UNROLL for (int w = 0; w < W; ++w) tile.cells[r][w] =
              hn::MulAdd(left(a[r] + at, w), right[w], tile.cells[r][w]);
        }
      }
    }
    tile.Store(job.to, 0, column, job.num_rows, columns);
  }

  static void Filter(const FilterTile& job) {
    if (!job.depthwise) {
      const auto one = [](const T* pixel, int) HWY_ATTR { return hn::Set(D(), *pixel); };
      return job.columns > kLanes ? Correlate<2>(job, 0, job.columns, one) : Correlate<1>(job, 0, job.columns, one);
    }
    if (job.columns == kPanel) {
      return Correlate<2>(job, 0, kPanel,
                          [](const T* pixel, int w) HWY_ATTR { return hn::LoadU(D(), pixel + w * kLanes); });
    }
    for (int64_t column = 0; column < job.columns; column += kLanes) {
      const int64_t lanes = std::min(kLanes, job.columns - column);
      Correlate<1>(job, column, lanes, [lanes](const T* pixel, int) HWY_ATTR { return hn::LoadN(D(), pixel, lanes); });
    }
  }

  static TileKernels Table() { return {kPanel, Gemm, Depthwise, Filter}; }
};

TileKernels FindSimdKernels(DType dtype) {
  return dtype == kFloat ? Kernels<float>::Table() : Kernels<double>::Table();
}

DepthwiseKernel FindSliding(int64_t window, int64_t stride, int64_t channels) {
  using K = Kernels<float>;
  if (channels < K::kLanes || stride > 2) return nullptr;
  if (window == 3) return stride == 1 ? K::Slide<3, 1> : K::Slide<3, 2>;
  if (window == 5) return stride == 1 ? K::Slide<5, 1> : K::Slide<5, 2>;
  return window == 7 && stride == 1 ? K::Slide<7, 1> : nullptr;
}

}  // namespace
}  // namespace hr::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hr::cpu {
namespace {

constexpr int kPlainPanel = 8;

template <class T>
void PlainGemm(const GemmStrip& job) {
  for (int64_t r = 0; r < job.num_rows; ++r) {
    for (int64_t column = 0; column < job.columns; column += kPlainPanel) {
      std::array<T, kPlainPanel> sums = {};
      const T* b = static_cast<const T*>(job.panels) + column / kPlainPanel * job.panel_stride;
      for (const Segment segment : job.segments) {
        const T* a = static_cast<const T*>(job.rows[r]) + segment.offset;
        for (int64_t k = 0; k < segment.length; ++k) {
          for (T& sum : sums) sum += a[k] * *b++;
        }
      }
      T* output = static_cast<T*>(job.to.output) + job.to.index + r * job.to.stride + column;
      for (int j = 0; j < std::min<int64_t>(kPlainPanel, job.columns - column); ++j) {
        output[j] = job.to.accumulate ? T(output[j] + sums[j]) : sums[j];
      }
    }
  }
}

}  // namespace

HWY_EXPORT(FindSimdKernels);
HWY_EXPORT(FindSliding);

DepthwiseKernel FindSlidingKernel(int64_t window, int64_t stride, int64_t channels) {
  return HWY_DYNAMIC_DISPATCH(FindSliding)(window, stride, channels);
}

TileKernels FindTileKernels(DType dtype) {
  if (dtype == kFloat || dtype == kDouble) return HWY_DYNAMIC_DISPATCH(FindSimdKernels)(dtype);
  return Dispatch<Joined<IntegerTypes, ComplexTypes>>(dtype,
                                                      []<class T>() { return TileKernels{kPlainPanel, PlainGemm<T>}; });
}

}  // namespace hr::cpu
#endif
