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

// A processor looks too few instructions ahead to overlap long formulas by itself, so the commonest take this many
// vectors through each step together.
inline constexpr size_t kSideBySide = 4;

template <class T>
struct Math {
  using D = hn::ScalableTag<T>;
  using V = hn::Vec<D>;
  static constexpr size_t kLanes = hn::MaxLanes(D());

  static HWY_INLINE V Of(double x) { return hn::Set(D(), static_cast<T>(x)); }

  // Makes the compiler compute `x` here and now, and forget how.
  static HWY_INLINE void Pin(V& x) {
#if HWY_ARCH_X86
    asm volatile("" : "+v"(x.raw));
#elif HWY_ARCH_ARM_A64 && HWY_TARGET & HWY_ALL_NEON
    asm volatile("" : "+w"(x.raw));
#endif
  }

  static HWY_INLINE V Max(V a, V b) { return hn::IfThenElse(hn::Or(hn::Gt(a, b), hn::IsNaN(a)), a, b); }
  static HWY_INLINE V Min(V a, V b) { return hn::IfThenElse(hn::Or(hn::Lt(a, b), hn::IsNaN(a)), a, b); }

  // The same, for a bound that is not NaN. x86 returns its second operand if either is.
  static HWY_INLINE V AtLeast(V x, V bound) { return HWY_ARCH_X86 ? hn::Max(bound, x) : Max(x, bound); }
  static HWY_INLINE V AtMost(V x, V bound) { return HWY_ARCH_X86 ? hn::Min(bound, x) : Min(x, bound); }

  // For an `a` that is not NaN; a NaN in `b` is passed over.
  static HWY_INLINE V MaxOfNumbers(V a, V b) {
    return HWY_ARCH_X86 ? hn::Max(b, a) : hn::IfThenElse(hn::Gt(b, a), b, a);
  }

  static HWY_INLINE V Sign(V x) { return hn::IfThenElse(hn::Gt(hn::Abs(x), Of(0)), hn::CopySignToAbs(Of(1), x), x); }

  static HWY_INLINE V Exp(V x) { return Mend(x, hn::Not(hn::Gt(x, Of(kExpLimit))), ExpBelowLimit(x), std::exp); }
  // For an x that is NaN, or too small to overflow.
  static HWY_INLINE V ExpBelowLimit(V x) {
    if constexpr (kIsFloat) return One<ExpOfEach<1>>(x);
    return KeepNan(x, hn::Exp(D(), hn::Max(x, Of(-1000))));
  }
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

  static HWY_INLINE V Tanh(V x) {
    if constexpr (kIsFloat) return One<TanhOfEach<1>>(x);
    return KeepNan(x, hn::Tanh(D(), x));
  }

  static HWY_INLINE V Sigmoid(V x) {
    if constexpr (kIsFloat) return One<SigmoidOfEach<1>>(x);
    const V small = ExpBelowLimit(hn::Neg(hn::Abs(x)));
    return hn::Div(hn::IfThenElse(hn::Lt(x, Of(0)), small, Of(1)), hn::Add(small, Of(1)));
  }

  // These three work in place, on floats. The first is ExpBelowLimit.
  template <size_t N>
  static HWY_INLINE void ExpOfEach(V (&x)[N]) {
    V power[N], ratio[N];
    Each(x, [&](size_t i) HWY_ATTR { return AtLeast(x[i], Of(-88)); });
    Factor(x, power, ratio);
    Each(x, [&](size_t i) HWY_ATTR { return hn::MulAdd(x[i], ratio[i], Of(1)); });
    Each(x, [&](size_t i) HWY_ATTR { return hn::Mul(power[i], x[i]); });
  }

  // With e = expm1(2|x|), it is e / (e + 2), which loses no digits near 0 and reaches 1 exactly.
  template <size_t N>
  static HWY_INLINE void TanhOfEach(V (&x)[N]) {
    V e[N], power[N], ratio[N];
    Each(e, [&](size_t i) HWY_ATTR { return AtMost(hn::Abs(hn::Add(x[i], x[i])), Of(20)); });
    Factor</*kExactly=*/false>(e, power, ratio);
    Each(e, [&](size_t i) HWY_ATTR { return hn::MulAdd(hn::Mul(power[i], e[i]), ratio[i], hn::Sub(power[i], Of(1))); });
    Each(x, [&](size_t i) HWY_ATTR { return hn::CopySignToAbs(hn::Div(e[i], hn::Add(e[i], Of(2))), x[i]); });
  }

  // At the upper limit the power is infinite, and the result 0.
  template <size_t N>
  static HWY_INLINE void SigmoidOfEach(V (&x)[N]) {
    V power[N], ratio[N];
    Each(x, [&](size_t i) HWY_ATTR { return AtLeast(AtMost(hn::Neg(x[i]), Of(89)), Of(-88)); });
    Factor(x, power, ratio);
    Each(x, [&](size_t i) HWY_ATTR { return hn::MulAdd(x[i], ratio[i], Of(1)); });
    Each(x, [&](size_t i) HWY_ATTR { return hn::Div(Of(1), hn::MulAdd(power[i], x[i], Of(1))); });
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
  static constexpr bool kIsFloat = sizeof(T) == 4;
  static constexpr double kExpLimit = kIsFloat ? 88 : 706;
  static constexpr double kAngleLimit = 39000;

  template <size_t N, class Formula>
  static HWY_INLINE void Each(V (&results)[N], Formula formula) {
    HR_UNROLL for (size_t i = 0; i < N; ++i) Pin(results[i] = formula(i));
  }

  template <void (*kOfEach)(V (&)[1])>
  static HWY_INLINE V One(V x) {
    V one[1] = {x};
    kOfEach(one);
    return one[0];
  }

  // Makes exp(x) equal to power * (1 + rest * ratio), with a power of 2, and leaves the rest in x. It takes floats from
  // -88, where the power is 0, to 89, where it is infinite. Unless `kExactly`, the error grows with x.
  template <bool kExactly = true, size_t N>
  static HWY_INLINE void Factor(V (&x)[N], V (&power)[N], V (&ratio)[N]) {
    // Adding this rounds to an integer, and leaves the power's exponent field in the lowest bits.
    constexpr double kRounder = (3 << 22) + 127;
    constexpr double kLog2Head = kExactly ? 355. / 512 : M_LN2;  // so short that its multiples are exact
    Each(power, [&](size_t i) HWY_ATTR { return hn::MulAdd(x[i], Of(M_LOG2E), Of(kRounder)); });
    V n[N];
    Each(n, [&](size_t i) HWY_ATTR { return hn::Sub(power[i], Of(kRounder)); });
    Each(x, [&](size_t i) HWY_ATTR { return hn::NegMulAdd(n[i], Of(kLog2Head), x[i]); });
    if (kExactly) Each(x, [&](size_t i) HWY_ATTR { return hn::NegMulAdd(n[i], Of(M_LN2 - kLog2Head), x[i]); });
    // A minimax fit of expm1(x) / x for |x| <= log(2) / 2, whose relative error is 1.3e-8.
    Each(ratio, [&](size_t i) HWY_ATTR { return hn::MulAdd(x[i], Of(0.00138825214), Of(0.00836652058)); });
    const auto horner = [&](double term) HWY_ATTR __attribute__((always_inline)) {
      Each(ratio, [&](size_t i) HWY_ATTR { return hn::MulAdd(ratio[i], x[i], Of(term)); });
    };
    horner(0.0416671999);
    horner(0.166665436);
    horner(0.499999982);
    horner(1);
    Each(power, [&](size_t i) HWY_ATTR {
      return hn::BitCast(D(), hn::ShiftLeft<23>(hn::BitCast(hn::RebindToUnsigned<D>(), power[i])));
    });
  }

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
