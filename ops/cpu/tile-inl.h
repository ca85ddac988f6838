// A tile of a kernel's output in registers, and how it is finished and stored.
// Highway includes this once per target, hence the guard.
#if defined(HR_OPS_CPU_TILE_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef HR_OPS_CPU_TILE_INL_H_
#undef HR_OPS_CPU_TILE_INL_H_
#else
#define HR_OPS_CPU_TILE_INL_H_
#endif

#include <algorithm>

#include "ops/cpu/math-inl.h"
#include "ops/cpu/tiles.h"

HWY_BEFORE_NAMESPACE();
namespace hr::cpu::HWY_NAMESPACE {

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
    if (HWY_LIKELY(rows == R && columns == W * kLanes)) return Finish<true>(to, index, to.column + column, R, kLanes);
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
    using enum Finishers::Stage;
    const int64_t stride = to.stride;
    T* output = static_cast<T*>(to.output) + index;
    if (to.accumulate) AddWhole<kFull>(output, stride, rows, lanes);
    if (const Finishers* finishers = to.finishers) {
      const auto data = [&](Finishers::Stage stage) { return static_cast<const T*>(finishers->data[stage]); };
      if (data(kAdd)) WithRow<kFull, kAdd>(data(kAdd) + column, lanes);
      if (data(kSubtract)) WithRow<kFull, kSubtract>(data(kSubtract) + column, lanes);
      if (data(kMultiply)) WithRow<kFull, kMultiply>(data(kMultiply) + column, lanes);
      if (data(kAddAgain)) WithRow<kFull, kAdd>(data(kAddAgain) + column, lanes);
      if (data(kAddWhole)) {
        AddWhole<kFull>(data(kAddWhole) + index, stride, rows, lanes);
        if (data(kAddWholeAgain)) AddWhole<kFull>(data(kAddWholeAgain) + index, stride, rows, lanes);
      }
      if (data(kAtLeast)) WithBound<kAtLeast>(*data(kAtLeast));
      if (data(kAtMost)) WithBound<kAtMost>(*data(kAtMost));
    }
    HR_UNROLL for (int r = 0; r < R; ++r, output += stride) {
      HR_UNROLL for (int w = 0; w < W; ++w) {
        if (kFull) {
          hn::StoreU(cells[r][w], D(), output + w * kLanes);
        } else if (r < rows) {
          hn::StoreN(cells[r][w], D(), output + w * kLanes, lanes);
        }
      }
    }
  }

  // Left to itself, GCC delays the multiply-adds of an unrolled loop until it runs out of registers.
  HWY_INLINE void Pin() { HR_UNROLL for (int i = 0; i < R * W; ++i) M::Pin(cells[i / W][i % W]); }

  template <bool kFull>
  static HWY_INLINE V Load(const T* from, int64_t lanes) {
    return kFull ? hn::LoadU(D(), from) : hn::LoadN(D(), from, lanes);
  }

  template <bool kFull, Finishers::Stage kStage>
  HWY_INLINE void WithRow(const T* row, int64_t lanes) {
    HR_UNROLL for (int w = 0; w < W; ++w) {
      const V y = Load<kFull>(row + w * kLanes, lanes);
      HR_UNROLL for (int r = 0; r < R; ++r) {
        V& x = cells[r][w];
        x = kStage == Finishers::kAdd ? hn::Add(x, y) : kStage == Finishers::kSubtract ? hn::Sub(x, y) : hn::Mul(x, y);
      }
    }
  }

  template <Finishers::Stage kStage>
  HWY_INLINE void WithBound(T number) {
    const V bound = hn::Set(D(), number);
    HR_UNROLL for (int i = 0; i < R * W; ++i) {
      V& x = cells[i / W][i % W];
      x = kStage == Finishers::kAtLeast ? M::AtLeast(x, bound) : M::AtMost(x, bound);
    }
  }

  template <bool kFull>
  HWY_INLINE void AddWhole(const T* from, int64_t stride, int64_t rows, int64_t lanes) {
    HR_UNROLL for (int r = 0; r < R; ++r, from += stride) {
      HR_UNROLL for (int w = 0; w < W; ++w) {
        if (kFull || r < rows) cells[r][w] = hn::Add(cells[r][w], Load<kFull>(from + w * kLanes, lanes));
      }
    }
  }

  V cells[R][W];
};

}  // namespace hr::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
