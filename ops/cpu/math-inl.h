// Vector functions that are right for every input, NaN and infinities included; Highway's are only within a range.
// Highway includes this once per target, hence the guard.
#if defined(HR_OPS_CPU_MATH_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef HR_OPS_CPU_MATH_INL_H_
#undef HR_OPS_CPU_MATH_INL_H_
#else
#define HR_OPS_CPU_MATH_INL_H_
#endif

#include <cmath>
#include <limits>

#include "hwy/contrib/math/math-inl.h"
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace hr::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
struct Math {
  using D = hn::ScalableTag<T>;
  using V = hn::Vec<D>;
  static constexpr size_t kLanes = hn::MaxLanes(D());

  static HWY_INLINE V Of(double x) { return hn::Set(D(), static_cast<T>(x)); }

  static HWY_INLINE V Max(V a, V b) { return hn::IfThenElse(hn::Or(hn::Gt(a, b), hn::IsNaN(a)), a, b); }
  static HWY_INLINE V Min(V a, V b) { return hn::IfThenElse(hn::Or(hn::Lt(a, b), hn::IsNaN(a)), a, b); }

  // The same, for a bound that is not NaN. x86 returns its second operand if either is.
  static HWY_INLINE V AtLeast(V x, V bound) { return HWY_ARCH_X86 ? hn::Max(bound, x) : Max(x, bound); }
  static HWY_INLINE V AtMost(V x, V bound) { return HWY_ARCH_X86 ? hn::Min(bound, x) : Min(x, bound); }

  static HWY_INLINE V Sign(V x) { return hn::IfThenElse(hn::Gt(hn::Abs(x), Of(0)), hn::CopySignToAbs(Of(1), x), x); }

  static HWY_INLINE V Exp(V x) { return Mend(x, hn::Le(x, Of(kExpLimit)), ExpBelowLimit(x), std::exp); }
  static HWY_INLINE V Expm1(V x) {
    return Mend(x, hn::Le(x, Of(kExpLimit)), hn::Expm1(D(), hn::Max(x, Of(-kExpLimit))), std::expm1);
  }
  static HWY_INLINE V Log(V x) { return Mend(x, IsFiniteAbove(x, 0), hn::Log(D(), x), std::log); }
  static HWY_INLINE V Log1p(V x) { return Mend(x, IsFiniteAbove(x, -1), hn::Log1p(D(), x), std::log1p); }
  static HWY_INLINE V Sin(V x) { return Mend(x, hn::Le(hn::Abs(x), Of(kAngleLimit)), hn::Sin(D(), x), std::sin); }
  // Highway's is a unit short of 1 at 0, where windows and rotations rely on the exact value.
  static HWY_INLINE V Cos(V x) {
    const V y = hn::IfThenElse(hn::Lt(hn::Abs(x), Of(1e-8)), Of(1), hn::Cos(D(), x));
    return Mend(x, hn::Le(hn::Abs(x), Of(kAngleLimit)), y, std::cos);
  }
  static HWY_INLINE V Tanh(V x) { return KeepNan(x, hn::Tanh(D(), x)); }

  static HWY_INLINE V Sigmoid(V x) {
    const V small = ExpBelowLimit(hn::Neg(hn::Abs(x)));
    return KeepNan(x, hn::Div(hn::IfThenElse(hn::Lt(x, Of(0)), small, Of(1)), hn::Add(small, Of(1))));
  }

  // Accurate enough for float only: the Taylor series below 1, and formula 7.1.26 of Abramowitz and Stegun above.
  static HWY_INLINE V Erf(V x) {
    const V size = hn::Abs(x), square = hn::Mul(x, x);
    const V series = Polynomial(square, 1, -1. / 3, 1. / 10, -1. / 42, 1. / 216, -1. / 1320, 1. / 9360, -1. / 75600,
                                1. / 685440, -1. / 6894720);
    const V t = hn::Div(Of(1), hn::MulAdd(size, Of(0.3275911), Of(1)));
    const V tail = Polynomial(t, 0, 0.254829592, -0.284496736, 1.421413741, -1.453152027, 1.061405429);
    const V far = hn::CopySignToAbs(hn::NegMulAdd(tail, ExpBelowLimit(hn::Neg(square)), Of(1)), x);
    return hn::IfThenElse(hn::Ge(size, Of(1)), far, hn::Mul(hn::Mul(x, Of(M_2_SQRTPI)), series));
  }

 private:
  static constexpr double kExpLimit = sizeof(T) == 4 ? 88 : 706;
  static constexpr double kAngleLimit = 39000;

  static HWY_INLINE V ExpBelowLimit(V x) { return hn::Exp(D(), hn::Max(x, Of(-1000))); }
  static HWY_INLINE V KeepNan(V x, V y) { return hn::IfThenElse(hn::IsNaN(x), x, y); }
  static HWY_INLINE hn::Mask<D> IsFiniteAbove(V x, double bound) {
    return hn::And(hn::Gt(x, Of(bound)), hn::Le(x, Of(std::numeric_limits<T>::max())));
  }

  template <class... Higher>
  static HWY_INLINE V Polynomial(V x, double constant, Higher... higher) {
    if constexpr (sizeof...(Higher) == 0) {
      return Of(constant);
    } else {
      return hn::MulAdd(Polynomial(x, higher...), x, Of(constant));
    }
  }

  // `fast` in the lanes where it is `good`, and the C library's answer in the others.
  static HWY_INLINE V Mend(V x, hn::Mask<D> good, V fast, T (*exact)(T)) {
    return HWY_LIKELY(hn::AllTrue(D(), good)) ? fast : hn::IfThenElse(good, fast, EachLane(x, exact));
  }
  static HWY_NOINLINE V EachLane(V x, T (*fn)(T)) {
    T lanes[kLanes];
    hn::StoreU(x, D(), lanes);
    for (T& lane : lanes) lane = fn(lane);
    return hn::LoadU(D(), lanes);
  }
};

}  // namespace hr::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
