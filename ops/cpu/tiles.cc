#include "ops/cpu/tiles.h"

#include <algorithm>

#include "core/dispatch.h"
#include "ops/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/tiles.cc"
#include "hwy/foreach_target.h"

#include "ops/cpu/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hr::cpu::HWY_NAMESPACE {
namespace {

// R rows of W vectors. Six rows of two are what AVX2's sixteen registers hold beside the operands.
template <class T, int R, int W>
struct Tile {
  using M = Math<T>;
  using D = M::D;
  using V = M::V;
  static constexpr int64_t kLanes = M::kLanes;

  HWY_INLINE Tile() { HR_UNROLL for (int i = 0; i < R * W; ++i) cells[i / W][i % W] = hn::Zero(D()); }

  // Writes `rows` by `columns` elements, starting `row` and `column` past the destination's corner.
  HWY_INLINE void Store(const Destination& to, int64_t row, int64_t column, int64_t rows, int64_t columns) {
    const int64_t index = to.index + row * to.stride + column;
    if (rows == R && columns == W * kLanes) return Finish<true>(to, index, to.column + column, R, kLanes);
    // Edges share one slower copy of the code.
    HR_UNROLL for (int w = 0; w < W; ++w) {
      if (w * kLanes >= columns) break;
      Tile<T, kGemmRows, 1> strip;
      HR_UNROLL for (int r = 0; r < R; ++r) strip.cells[r][0] = cells[r][w];
      strip.FinishEdge(to, index + w * kLanes, to.column + column + w * kLanes, rows,
                       std::min(kLanes, columns - w * kLanes));
    }
  }

  HWY_NOINLINE void FinishEdge(const Destination& to, int64_t index, int64_t column, int64_t rows,
                               int64_t lanes) const {
    Tile(*this).template Finish<false>(to, index, column, rows, lanes);
  }

  template <bool kFull>
  HWY_INLINE void Finish(const Destination& to, int64_t index, int64_t column, int64_t rows, int64_t lanes) {
    T* const output = static_cast<T*>(to.output) + index;
    if (to.accumulate) AddWhole<kFull>(output, to.stride, rows, lanes);
    for (const Finisher& finisher : to.finishers) {
      const auto* data = static_cast<const T*>(finisher.data);
      switch (finisher.kind) {
          // clang-format off
        case Finisher::kAddRow: WithRow<kFull, Finisher::kAddRow>(data + column, lanes); break;
        case Finisher::kSubRow: WithRow<kFull, Finisher::kSubRow>(data + column, lanes); break;
        case Finisher::kMulRow: WithRow<kFull, Finisher::kMulRow>(data + column, lanes); break;
        case Finisher::kAddWhole: AddWhole<kFull>(data + index, to.stride, rows, lanes); break;
        case Finisher::kAddNumber: WithNumber<Finisher::kAddRow>(finisher.number); break;
        case Finisher::kMulNumber: WithNumber<Finisher::kMulRow>(finisher.number); break;
        case Finisher::kAtLeast: WithNumber<Finisher::kAtLeast>(finisher.number); break;
        case Finisher::kAtMost: WithNumber<Finisher::kAtMost>(finisher.number); break;
          // clang-format on
      }
    }
    HR_UNROLL for (int i = 0; i < R * W; ++i) {
      T* const place = output + i / W * to.stride + i % W * kLanes;
      if (kFull) {
        hn::StoreU(cells[i / W][i % W], D(), place);
      } else if (i / W < rows) {
        hn::StoreN(cells[i / W][i % W], D(), place, lanes);
      }
    }
  }

  template <bool kFull>
  static HWY_INLINE V Load(const T* from, int64_t lanes) {
    return kFull ? hn::LoadU(D(), from) : hn::LoadN(D(), from, lanes);
  }

  template <Finisher::Kind kind>
  static HWY_INLINE V Apply(V x, V y) {
    if constexpr (kind == Finisher::kAddRow) return hn::Add(x, y);
    if constexpr (kind == Finisher::kSubRow) return hn::Sub(x, y);
    if constexpr (kind == Finisher::kMulRow) return hn::Mul(x, y);
    if constexpr (kind == Finisher::kAtLeast) return M::AtLeast(x, y);
    if constexpr (kind == Finisher::kAtMost) return M::AtMost(x, y);
  }

  template <bool kFull, Finisher::Kind kind>
  HWY_INLINE void WithRow(const T* row, int64_t lanes) {
    HR_UNROLL for (int w = 0; w < W; ++w) {
      const V y = Load<kFull>(row + w * kLanes, lanes);
      HR_UNROLL for (int r = 0; r < R; ++r) cells[r][w] = Apply<kind>(cells[r][w], y);
    }
  }

  template <Finisher::Kind kind>
  HWY_INLINE void WithNumber(double number) {
    const V y = M::Of(number);
    HR_UNROLL for (int i = 0; i < R * W; ++i) cells[i / W][i % W] = Apply<kind>(cells[i / W][i % W], y);
  }

  template <bool kFull>
  HWY_INLINE void AddWhole(const T* from, int64_t stride, int64_t rows, int64_t lanes) {
    HR_UNROLL for (int i = 0; i < R * W; ++i) {
      V& cell = cells[i / W][i % W];
      if (kFull || i / W < rows) cell = hn::Add(cell, Load<kFull>(from + i / W * stride + i % W * kLanes, lanes));
    }
  }

  V cells[R][W];
};

template <class T>
struct Kernels {
  using D = Math<T>::D;
  using V = Math<T>::V;
  static constexpr int64_t kLanes = Math<T>::kLanes;
  static constexpr int64_t kPanel = 2 * kLanes;

  template <int R, int W>
  static HWY_NOINLINE void Multiply(const GemmTile& job, int64_t column, int64_t columns) {
    Tile<T, R, W> tile;
    const int64_t panel_stride = job.panel_stride;
    const T* b = static_cast<const T*>(job.panels) + column / kPanel * panel_stride;
    for (const Segment segment : job.segments) {
      const T* a[R];
      HR_UNROLL for (int r = 0; r < R; ++r) a[r] = static_cast<const T*>(job.rows[r]) + segment.offset;
#pragma GCC unroll 2
      for (int64_t k = 0; k < segment.length; ++k, b += kPanel) {
        V right[W];
        HR_UNROLL for (int w = 0; w < W; ++w) right[w] = hn::Load(D(), b + w / 2 * panel_stride + w % 2 * kLanes);
        HR_UNROLL for (int r = 0; r < R; ++r) {
          const V left = hn::Set(D(), a[r][k]);
          HR_UNROLL for (int w = 0; w < W; ++w) tile.cells[r][w] = hn::MulAdd(left, right[w], tile.cells[r][w]);
        }
      }
    }
    tile.Store(job.to, 0, column, R, columns);
  }

  template <int R>
  static void MultiplyRows(const GemmTile& job) {
    // Few rows take several panels at once, or each multiply-add would wait for the one before.
    constexpr int kWide = R == 1 ? 8 : R <= 3 ? 4 : 2;
    int64_t column = 0;
    for (; job.columns - column >= kWide * kLanes; column += kWide * kLanes)
      Multiply<R, kWide>(job, column, kWide * kLanes);
    for (; job.columns - column > kLanes; column += kPanel)
      Multiply<R, 2>(job, column, std::min(kPanel, job.columns - column));
    if (column < job.columns) Multiply<R, 1>(job, column, job.columns - column);
  }

  static void Gemm(const GemmTile& job) {
    constexpr void (*kByRows[kGemmRows])(const GemmTile&) = {MultiplyRows<1>, MultiplyRows<2>, MultiplyRows<3>,
                                                             MultiplyRows<4>, MultiplyRows<5>, MultiplyRows<6>};
    kByRows[job.num_rows - 1](job);
  }

  template <int W, bool kFull>
  static HWY_INLINE void Convolve(const DepthwiseTile& job, int64_t pixel, int64_t channel, int64_t channels) {
    using Pixels = Tile<T, kDepthwisePixels, W>;
    Pixels tile;
    const int64_t shift = pixel / kDepthwisePixels * job.advance + channel;
    const T* weights = static_cast<const T*>(job.weights) + channel;
    const void* const* taps = job.taps;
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

}  // namespace
}  // namespace hr::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hr::cpu {
namespace {

constexpr int kPlainPanel = 8;

template <class T>
void PlainGemm(const GemmTile& job) {
  for (int r = 0; r < job.num_rows; ++r) {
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

TileKernels FindTileKernels(DType dtype) {
  if (dtype == kFloat || dtype == kDouble) return HWY_DYNAMIC_DISPATCH(FindSimdKernels)(dtype);
  return Dispatch<Joined<IntegerTypes, ComplexTypes>>(dtype,
                                                      []<class T>() { return TileKernels{kPlainPanel, PlainGemm<T>}; });
}

}  // namespace hr::cpu
#endif
