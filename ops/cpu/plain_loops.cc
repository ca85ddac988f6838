// The pointwise functions that have no hand-written SIMD loop. The compiler vectorises the simple ones.
#include <algorithm>
#include <array>
#include <cmath>
#include <complex>

#include "core/dispatch.h"
#include "ops/cpu/loops.h"

namespace hr::cpu {
namespace {

template <class T, class F>
Loop Unary(F) {
  return [](const void* x, const void*, const void*, void* out, size_t count, unsigned) {
    using R = decltype(F()(T()));
    for (size_t i = 0; i < count; ++i) static_cast<R*>(out)[i] = F()(static_cast<const T*>(x)[i]);
    return true;
  };
}

// The three forms let the compiler vectorise.
template <class T, class F>
Loop Binary(F) {
  return [](const void* x_data, const void* y_data, const void*, void* out_data, size_t count, unsigned scalars) {
    const auto* x = static_cast<const T*>(x_data);
    const auto* y = static_cast<const T*>(y_data);
    auto* out = static_cast<decltype(F()(T(), T()))*>(out_data);
    if (scalars == 0) {
      std::transform(x, x + count, y, out, F());
    } else if (scalars == 1) {
      std::transform(y, y + count, out, [a = *x](T b) { return F()(a, b); });
    } else {
      std::transform(x, x + count, out, [b = *y](T a) { return F()(a, b); });
    }
    return true;
  };
}

// For functions that are slow anyway. `Allowed` says which second arguments have a result.
template <class T, class F, class Allowed = decltype([](T) { return true; })>
Loop SlowBinary(F, Allowed = {}) {
  return [](const void* x, const void* y, const void*, void* out, size_t count, unsigned scalars) {
    for (size_t i = 0; i < count; ++i) {
      const T b = static_cast<const T*>(y)[(scalars & 2) != 0 ? 0 : i];
      if (!Allowed()(b)) return false;
      static_cast<decltype(F()(b, b))*>(out)[i] = F()(static_cast<const T*>(x)[(scalars & 1) != 0 ? 0 : i], b);
    }
    return true;
  };
}

// With the scalars known and read beforehand, the compiler makes vector code, which does not branch on the data.
template <class T, bool kScalarX, bool kScalarY>
void SelectForm(const uint8_t* condition, const T* x, const T* y, T* out, size_t count) {
  const T first_x = *x, first_y = *y;
  for (size_t i = 0; i < count; ++i) {
    const T a = kScalarX ? first_x : x[i], b = kScalarY ? first_y : y[i];
    out[i] = condition[i] != 0 ? a : b;
  }
}

template <class T>
bool SelectLoop(const void* condition, const void* x, const void* y, void* out, size_t count, unsigned scalars) {
  constexpr std::array kForms = {SelectForm<T, false, false>, SelectForm<T, true, false>, SelectForm<T, false, true>,
                                 SelectForm<T, true, true>};
  const auto* flags = static_cast<const uint8_t*>(condition);
  if ((scalars & 1) == 0) {
    kForms[scalars >> 1](flags, static_cast<const T*>(x), static_cast<const T*>(y), static_cast<T*>(out), count);
    return true;
  }
  const auto* chosen = static_cast<const T*>(*flags != 0 ? x : y);
  if ((scalars & (*flags != 0 ? 2 : 4)) != 0) {
    std::fill_n(static_cast<T*>(out), count, T(*chosen));
  } else if (chosen != out) {
    std::copy_n(chosen, count, static_cast<T*>(out));
  }
  return true;
}

// The lowest integer divided by -1 traps on x86, so -1 never reaches the instruction.
template <class T>
T Quotient(T a, T b) {
  return std::is_signed_v<T> && b == T(-1) ? T(-a) : T(a / b);
}

template <class T>
T Remainder(T a, T b) {
  if constexpr (std::is_floating_point_v<T>) {
    return std::fmod(a, b);
  } else {
    return std::is_signed_v<T> && b == T(-1) ? T(0) : T(a % b);
  }
}

// Whether rounding the quotient down differs from rounding it towards zero.
template <class T>
bool RoundsDown(T remainder, T b) {
  return remainder != 0 && std::signbit(static_cast<double>(remainder)) != std::signbit(static_cast<double>(b));
}

template <class T>
T FloorMod(T a, T b) {
  const T remainder = Remainder(a, b);
  return RoundsDown(remainder, b) ? T(remainder + b) : remainder;
}

template <class T>
T IntegerPower(T base, T exponent) {
  uint64_t result = 1, square = static_cast<std::make_unsigned_t<T>>(base);
  for (; exponent != 0; exponent >>= 1, square *= square) result *= (exponent & 1) != 0 ? square : 1;
  return static_cast<T>(result);
}

template <class T>
T ShiftCount(T count) {
  return std::clamp<T>(count, 0, 8 * sizeof(T) - 1);
}

// clang-format off
template <class T>
Loop IntegerLoop(Fn fn) {
  const auto not_zero = [](T b) { return b != 0; };
  switch (fn) {
    case Fn::kAbs: return Unary<T>([](T a) { return std::cmp_less(a, 0) ? T(-a) : a; });
    case Fn::kSign: return Unary<T>([](T a) { return T((a > 0) - std::cmp_less(a, 0)); });
    case Fn::kNot: return Unary<T>([](T a) { return T(~a); });
    case Fn::kRint: return Unary<T>([](T a) { return a; });
    case Fn::kDiv: return SlowBinary<T>([](T a, T b) { return Quotient(a, b); }, not_zero);
    case Fn::kMod: return SlowBinary<T>([](T a, T b) { return Remainder(a, b); }, not_zero);
    case Fn::kFloorDiv:
      return SlowBinary<T>([](T a, T b) { return T(Quotient(a, b) - RoundsDown(Remainder(a, b), b)); }, not_zero);
    case Fn::kFloorMod: return SlowBinary<T>([](T a, T b) { return FloorMod(a, b); }, not_zero);
    case Fn::kPow:
      return SlowBinary<T>([](T a, T b) { return IntegerPower(a, b); }, [](T b) { return !std::cmp_less(b, 0); });
    case Fn::kMax: return Binary<T>([](T a, T b) { return a < b ? b : a; });
    case Fn::kMin: return Binary<T>([](T a, T b) { return b < a ? b : a; });
    case Fn::kAnd: return Binary<T>(std::bit_and<T>());
    case Fn::kOr: return Binary<T>(std::bit_or<T>());
    case Fn::kXor: return Binary<T>(std::bit_xor<T>());
    case Fn::kShiftLeft: return SlowBinary<T>([](T a, T b) { return T(static_cast<uint64_t>(a) << ShiftCount(b)); });
    case Fn::kShiftRight: return SlowBinary<T>([](T a, T b) { return T(a >> ShiftCount(b)); });
    default: return nullptr;
  }
}

template <class T>
Loop FloatLoop(Fn fn) {
  switch (fn) {
    case Fn::kErf: return Unary<T>([](T a) { return std::erf(a); });
    case Fn::kErfc: return Unary<T>([](T a) { return std::erfc(a); });
    case Fn::kLgamma: return Unary<T>([](T a) { int sign = 0; return T(lgamma_r(a, &sign)); });
    case Fn::kMod: return SlowBinary<T>([](T a, T b) { return Remainder(a, b); });
    case Fn::kFloorMod: return SlowBinary<T>([](T a, T b) { return FloorMod(a, b); });
    case Fn::kAtan2: return SlowBinary<T>([](T a, T b) { return std::atan2(a, b); });
    case Fn::kComplex: return SlowBinary<T>([](T a, T b) { return std::complex<T>(a, b); });
    default: return nullptr;
  }
}

template <class T>
Loop ComplexLoop(Fn fn) {
  switch (fn) {
    case Fn::kAbs: return Unary<T>([](T a) { return T(std::abs(a)); });
    case Fn::kSign: return Unary<T>([](T a) { return a == T(0) ? a : a / std::abs(a); });
    case Fn::kImag: return Unary<T>([](T a) { return T(a.imag()); });
    case Fn::kConj: return Unary<T>([](T a) { return std::conj(a); });
    case Fn::kSqrt: return Unary<T>([](T a) { return std::sqrt(a); });
    case Fn::kExp: return Unary<T>([](T a) { return std::exp(a); });
    case Fn::kExpm1: return Unary<T>([](T a) { return T(2) * std::exp(a / T(2)) * std::sinh(a / T(2)); });
    case Fn::kLog: return Unary<T>([](T a) { return std::log(a); });
    case Fn::kLog1p: return Unary<T>([](T a) { return T(std::log(1.0 + std::complex<double>(a))); });
    case Fn::kSigmoid: return Unary<T>([](T a) { return T(1) / (T(1) + std::exp(-a)); });
    case Fn::kSin: return Unary<T>([](T a) { return std::sin(a); });
    case Fn::kCos: return Unary<T>([](T a) { return std::cos(a); });
    case Fn::kTanh: return Unary<T>([](T a) { return std::tanh(a); });
    case Fn::kDiv: return SlowBinary<T>(std::divides<T>());
    default: return nullptr;
  }
}

template <class T>
Loop FloatOrComplexLoop(Fn fn) {
  switch (fn) {
    case Fn::kTan: return Unary<T>([](T a) { return std::tan(a); });
    case Fn::kAsin: return Unary<T>([](T a) { return std::asin(a); });
    case Fn::kAcos: return Unary<T>([](T a) { return std::acos(a); });
    case Fn::kAtan: return Unary<T>([](T a) { return std::atan(a); });
    case Fn::kSinh: return Unary<T>([](T a) { return std::sinh(a); });
    case Fn::kCosh: return Unary<T>([](T a) { return std::cosh(a); });
    case Fn::kAsinh: return Unary<T>([](T a) { return std::asinh(a); });
    case Fn::kAcosh: return Unary<T>([](T a) { return std::acosh(a); });
    case Fn::kAtanh: return Unary<T>([](T a) { return std::atanh(a); });
    case Fn::kPow: return SlowBinary<T>([](T a, T b) { return b == T(0) ? T(1) : T(std::pow(a, b)); });
    default: break;
  }
  if constexpr (kIsComplex<T>) return ComplexLoop<T>(fn); else return FloatLoop<T>(fn);
}

template <class T>
Loop NumberLoop(Fn fn) {
  if constexpr (!std::is_floating_point_v<T>) {  // floats have SIMD loops for all of these
    if (fn == Fn::kSelect) return SelectLoop<T>;
    if (fn == Fn::kEqual) return Binary<T>(std::equal_to<T>());
    if (fn == Fn::kNotEqual) return Binary<T>(std::not_equal_to<T>());
    if constexpr (!kIsComplex<T>) {
      if (fn == Fn::kLess) return Binary<T>(std::less<T>());
      if (fn == Fn::kLessEqual) return Binary<T>(std::less_equal<T>());
    }
    if (fn == Fn::kNeg) return Unary<T>(std::negate<T>());
    if (fn == Fn::kAdd) return Binary<T>(std::plus<T>());
    if (fn == Fn::kSub) return Binary<T>(std::minus<T>());
    if (fn == Fn::kMul) return Binary<T>(std::multiplies<T>());
  }
  if constexpr (std::is_integral_v<T>) return IntegerLoop<T>(fn); else return FloatOrComplexLoop<T>(fn);
}
// clang-format on

// A bool is a byte that holds 0 or 1.
Loop BoolLoop(Fn fn) {
  if (fn == Fn::kNot) return Unary<uint8_t>([](uint8_t a) { return static_cast<uint8_t>(a ^ 1); });
  const bool keeps_range = fn == Fn::kSelect || (fn >= Fn::kAnd && fn <= Fn::kXor) || fn >= Fn::kEqual;
  return keeps_range ? NumberLoop<uint8_t>(fn) : nullptr;
}

}  // namespace

Loop FindPlainLoop(Fn fn, DType dtype) {
  if (dtype == kBool) return BoolLoop(fn);
  if (!kNumbers.contains(dtype) || kHalves.contains(dtype)) return nullptr;
  return Dispatch<NumberTypes>(dtype, [&]<class T>() { return NumberLoop<T>(fn); });
}

}  // namespace hr::cpu
