#include "ops/cpu/winograd_tiles.h"

#include <array>

#include "ops/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/winograd_tiles.cc"
#include "hwy/foreach_target.h"

#include "ops/cpu/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hr::cpu::HWY_NAMESPACE {
namespace {

using M = Math<float>;
using D = M::D;
using V = M::V;
constexpr int64_t kLanes = M::kLanes;

// The points are 0, A, -A, B, -B and infinity. They magnify rounding errors less than the customary 1 and 2 do.
constexpr double kA = 0.625, kB = 1.5, kAA = kA * kA, kBB = kB * kB;
// Lagrange's denominators, which go into the filter.
constexpr double kAtZero = 1 / (kAA * kBB), kAtA = 0.5 / (kAA * (kAA - kBB)), kAtB = 0.5 / (kBB * (kBB - kAA));

HWY_INLINE V Plus(V x, double factor, V y) { return hn::MulAdd(M::Of(factor), y, x); }
HWY_INLINE V Minus(V x, double factor, V y) { return hn::NegMulAdd(M::Of(factor), y, x); }

// Each transform along one axis reads `kIn` vectors and writes `kOut`.
struct OfInput {
  static constexpr int kIn = kPointsSide, kOut = kPointsSide;
  static HWY_INLINE void Apply(const V* x, V* y) {
    const V even_a = Minus(x[4], kBB, x[2]), odd_a = Minus(x[3], kBB, x[1]);
    const V even_b = Minus(x[4], kAA, x[2]), odd_b = Minus(x[3], kAA, x[1]);
    y[0] = Minus(even_a, kAA, Minus(x[2], kBB, x[0]));
    y[1] = Plus(even_a, kA, odd_a);
    y[2] = Minus(even_a, kA, odd_a);
    y[3] = Plus(even_b, kB, odd_b);
    y[4] = Minus(even_b, kB, odd_b);
    y[5] = Minus(Minus(x[5], kBB, x[3]), kAA, odd_a);
  }
};

struct OfFilter {
  static constexpr int kIn = 3, kOut = kPointsSide;
  static HWY_INLINE void Apply(const V* x, V* y) {
    const V even_a = Plus(x[0], kAA, x[2]), by_a = M::Of(kAtA);
    const V even_b = Plus(x[0], kBB, x[2]), by_b = M::Of(kAtB);
    y[0] = hn::Mul(x[0], M::Of(kAtZero));
    y[1] = hn::Mul(Plus(even_a, kA, x[1]), by_a);
    y[2] = hn::Mul(Minus(even_a, kA, x[1]), by_a);
    y[3] = hn::Mul(Plus(even_b, kB, x[1]), by_b);
    y[4] = hn::Mul(Minus(even_b, kB, x[1]), by_b);
    y[5] = x[2];
  }
};

struct OfOutput {
  static constexpr int kIn = kPointsSide, kOut = kTileSide;
  static HWY_INLINE void Apply(const V* x, V* y) {
    const V even_a = hn::Add(x[1], x[2]), odd_a = hn::Sub(x[1], x[2]);
    const V even_b = hn::Add(x[3], x[4]), odd_b = hn::Sub(x[3], x[4]);
    y[0] = hn::Add(hn::Add(x[0], even_a), even_b);
    y[1] = Plus(hn::Mul(odd_a, M::Of(kA)), kB, odd_b);
    y[2] = Plus(hn::Mul(even_a, M::Of(kAA)), kBB, even_b);
    y[3] = Plus(Plus(x[5], kAA * kA, odd_a), kBB * kB, odd_b);
  }
};

struct OfOutputTransposed {
  static constexpr int kIn = kTileSide, kOut = kPointsSide;
  static HWY_INLINE void Apply(const V* x, V* y) {
    const V even_a = Plus(x[0], kAA, x[2]), odd_a = Plus(x[1], kAA, x[3]);
    const V even_b = Plus(x[0], kBB, x[2]), odd_b = Plus(x[1], kBB, x[3]);
    y[0] = x[0];
    y[1] = Plus(even_a, kA, odd_a);
    y[2] = Minus(even_a, kA, odd_a);
    y[3] = Plus(even_b, kB, odd_b);
    y[4] = Minus(even_b, kB, odd_b);
    y[5] = x[3];
  }
};

struct OfFilterTransposed {
  static constexpr int kIn = kPointsSide, kOut = 3;
  static HWY_INLINE void Apply(const V* x, V* y) {
    const V even_a = hn::Mul(hn::Add(x[1], x[2]), M::Of(kAtA)), even_b = hn::Mul(hn::Add(x[3], x[4]), M::Of(kAtB));
    y[0] = Plus(hn::Add(even_a, even_b), kAtZero, x[0]);
    y[1] = Plus(hn::Mul(hn::Sub(x[1], x[2]), M::Of(kA * kAtA)), kB * kAtB, hn::Sub(x[3], x[4]));
    y[2] = Plus(Plus(x[5], kAA, even_a), kBB, even_b);
  }
};

// Applies a transform along both axes, to one vector of channels after another. `at(i)` is where element i starts, and
// `put(channel, row, vectors)` takes the results. The last vector may overlap the one before it.
template <class Transform, class At, class Put>
HWY_INLINE void AlongBothAxes(int64_t channels, At at, Put put) {
  constexpr int kIn = Transform::kIn, kOut = Transform::kOut;
  for (int64_t next = 0; next < channels; next += kLanes) {
    const int64_t channel = std::min(next, channels - kLanes);
    V half[kIn][kOut], x[kIn], y[kOut];
    for (int column = 0; column < kIn; ++column) {
      HR_UNROLL for (int row = 0; row < kIn; ++row) x[row] = hn::LoadU(D(), at(row * kIn + column) + channel);
      Transform::Apply(x, half[column]);
    }
    for (int row = 0; row < kOut; ++row) {
      HR_UNROLL for (int column = 0; column < kIn; ++column) x[column] = half[column][row];
      Transform::Apply(x, y);
      put(channel, row, y);
    }
  }
}

template <class Transform, class At>
HWY_INLINE void ToPoints(int64_t channels, At at, float* points, int64_t pitch) {
  AlongBothAxes<Transform>(channels, at, [=](int64_t channel, int row, const V* y) HWY_ATTR {
    HR_UNROLL for (int i = 0; i < kPointsSide; ++i)
        hn::StoreU(y[i], D(), points + (row * kPointsSide + i) * pitch + channel);
  });
}

void Input(const float* const* pixels, int64_t channels, float* points, int64_t pitch) {
  ToPoints<OfInput>(channels, [=](int i) { return pixels[i]; }, points, pitch);
}

void Filter(const float* taps, int64_t channels, float* points, int64_t pitch) {
  ToPoints<OfFilter>(channels, [=](int i) { return taps + i * channels; }, points, pitch);
}

bool Output(const float* points, int64_t pitch, const Destination& to, int64_t row_pixels, int64_t height,
            int64_t width) {
  V total = hn::Zero(D());
  const auto put = [&](int64_t channel, int row, const V* y) HWY_ATTR {
    if (row >= height) return;
    total = hn::Add(total, hn::Add(hn::Add(y[0], y[1]), hn::Add(y[2], y[3])));
    Tile<float, kTileSide, 1> pixels;
    HR_UNROLL for (int i = 0; i < kTileSide; ++i) pixels.cells[i][0] = y[i];
    pixels.Store(to, row * row_pixels, channel, width, kLanes);
  };
  AlongBothAxes<OfOutput>(to.stride, [=](int i) { return points + i * pitch; }, put);
  return hn::AllTrue(D(), hn::IsFinite(total));
}

void OutputGradient(const float* const* pixels, int64_t channels, float* points, int64_t pitch) {
  ToPoints<OfOutputTransposed>(channels, [=](int i) { return pixels[i]; }, points, pitch);
}

bool FilterGradient(const float* points, int64_t pitch, int64_t channels, float* taps, int64_t tap_pitch) {
  V total = hn::Zero(D());
  const auto put = [&](int64_t channel, int row, const V* y) HWY_ATTR {
    total = hn::Add(total, hn::Add(hn::Add(y[0], y[1]), y[2]));
    HR_UNROLL for (int i = 0; i < 3; ++i) hn::StoreU(y[i], D(), taps + (row * 3 + i) * tap_pitch + channel);
  };
  AlongBothAxes<OfFilterTransposed>(channels, [=](int i) { return points + i * pitch; }, put);
  return hn::AllTrue(D(), hn::IsFinite(total));
}

WinogradKernels Table() { return {Input, Filter, Output, OutputGradient, FilterGradient}; }

}  // namespace
}  // namespace hr::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hr::cpu {
HWY_EXPORT(Table);
WinogradKernels FindWinogradKernels() { return HWY_DYNAMIC_DISPATCH(Table)(); }
}  // namespace hr::cpu
#endif
