// The pointwise functions of float and double, compiled for each SIMD target.
#include "ops/cpu/loops.h"
#include "ops/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "ops/cpu/simd_loops.cc"
#include "hwy/foreach_target.h"

#include "ops/cpu/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hr::cpu::HWY_NAMESPACE {
namespace {

template <class T>
struct Loops {
  using M = Math<T>;
  using D = M::D;
  using V = M::V;

  // The tail goes through the same instructions as the rest, so a result does not depend on its position.
  template <Fn fn>
  static bool Unary(const void* x_data, const void*, const void*, void* out_data, size_t count, unsigned) {
    const auto* x = static_cast<const T*>(x_data);
    auto* out = static_cast<T*>(out_data);
    size_t i = 0;
    for (; i + M::kLanes <= count; i += M::kLanes) hn::StoreU(Apply<fn>(hn::LoadU(D(), x + i)), D(), out + i);
    if (i < count) hn::StoreN(Apply<fn>(hn::LoadNOr(M::Of(1), D(), x + i, count - i)), D(), out + i, count - i);
    return true;
  }

  template <Fn fn, bool kScalarX, bool kScalarY>
  static HWY_INLINE void BinaryForm(const T* x, const T* y, T* out, size_t count) {
    const V first_x = hn::Set(D(), *x), first_y = hn::Set(D(), *y);
    size_t i = 0;
#pragma GCC unroll 2
    for (; i + M::kLanes <= count; i += M::kLanes) {
      hn::StoreU(Apply<fn>(kScalarX ? first_x : hn::LoadU(D(), x + i), kScalarY ? first_y : hn::LoadU(D(), y + i)), D(),
                 out + i);
    }
    for (; i < count; ++i) {
      out[i] = hn::GetLane(Apply<fn>(kScalarX ? first_x : hn::Set(D(), x[i]), kScalarY ? first_y : hn::Set(D(), y[i])));
    }
  }

  template <Fn fn>
  static bool Binary(const void* x_data, const void* y_data, const void*, void* out_data, size_t count,
                     unsigned scalars) {
    const auto* x = static_cast<const T*>(x_data);
    const auto* y = static_cast<const T*>(y_data);
    auto* out = static_cast<T*>(out_data);
    if (scalars == 0) {
      BinaryForm<fn, false, false>(x, y, out, count);
    } else if (scalars == 1) {
      BinaryForm<fn, true, false>(x, y, out, count);
    } else {
      BinaryForm<fn, false, true>(x, y, out, count);
    }
    return true;
  }

  template <Fn fn>
  static HWY_INLINE V Apply(V x) {
    if constexpr (fn == Fn::kNeg) return hn::Neg(x);
    if constexpr (fn == Fn::kAbs) return hn::Abs(x);
    if constexpr (fn == Fn::kSign) return M::Sign(x);
    if constexpr (fn == Fn::kFloor) return hn::Floor(x);
    if constexpr (fn == Fn::kCeil) return hn::Ceil(x);
    if constexpr (fn == Fn::kRint) return hn::Round(x);
    if constexpr (fn == Fn::kSqrt) return hn::Sqrt(x);
    if constexpr (fn == Fn::kExp) return M::Exp(x);
    if constexpr (fn == Fn::kExpm1) return M::Expm1(x);
    if constexpr (fn == Fn::kLog) return M::Log(x);
    if constexpr (fn == Fn::kLog1p) return M::Log1p(x);
    if constexpr (fn == Fn::kSigmoid) return M::Sigmoid(x);
    if constexpr (fn == Fn::kErf) return M::Erf(x);
    if constexpr (fn == Fn::kSin) return M::Sin(x);
    if constexpr (fn == Fn::kCos) return M::Cos(x);
    if constexpr (fn == Fn::kTanh) return M::Tanh(x);
  }

  template <Fn fn>
  static HWY_INLINE V Apply(V x, V y) {
    if constexpr (fn == Fn::kAdd) return hn::Add(x, y);
    if constexpr (fn == Fn::kSub) return hn::Sub(x, y);
    if constexpr (fn == Fn::kMul) return hn::Mul(x, y);
    if constexpr (fn == Fn::kDiv) return hn::Div(x, y);
    if constexpr (fn == Fn::kFloorDiv) return hn::Floor(hn::Div(x, y));
    if constexpr (fn == Fn::kMax) return M::Max(x, y);
    if constexpr (fn == Fn::kMin) return M::Min(x, y);
  }

  template <Fn... fns>
  static Loop FindUnary(Fn fn) {
    Loop loop = nullptr;
    ((loop = fn == fns ? Unary<fns> : loop), ...);
    return loop;
  }
  template <Fn... fns>
  static Loop FindBinary(Fn fn) {
    Loop loop = nullptr;
    ((loop = fn == fns ? Binary<fns> : loop), ...);
    return loop;
  }

  static Loop Find(Fn fn) {
    using enum Fn;
    if constexpr (std::is_same_v<T, float>) {
      if (fn == kErf) return Unary<kErf>;
    }
    return fn >= kAdd ? FindBinary<kAdd, kSub, kMul, kDiv, kFloorDiv, kMax, kMin>(fn)
                      : FindUnary<kNeg, kAbs, kSign, kFloor, kCeil, kRint, kSqrt, kExp, kExpm1, kLog, kLog1p, kSigmoid,
                                  kSin, kCos, kTanh>(fn);
  }
};

Loop FindLoop(Fn fn, DType dtype) {
  return dtype == kFloat ? Loops<float>::Find(fn) : dtype == kDouble ? Loops<double>::Find(fn) : nullptr;
}

}  // namespace
}  // namespace hr::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hr::cpu {
HWY_EXPORT(FindLoop);
Loop FindSimdLoop(Fn fn, DType dtype) { return HWY_DYNAMIC_DISPATCH(FindLoop)(fn, dtype); }
}  // namespace hr::cpu
#endif
