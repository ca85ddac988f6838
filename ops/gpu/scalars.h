// The functions of pointwise programs, one element at a time. Generated kernels call them, and so do the hand-written
// ones and the virtual device. NVRTC compiles this file, so there it uses no standard header.
#pragma once

#include "core/fault.h"

#ifdef __CUDACC__
#define HR_ANYWHERE __host__ __device__ __forceinline__
#else
#define HR_ANYWHERE inline
#endif

#ifndef __CUDACC_RTC__
#include <math.h>    // NOLINT(modernize-deprecated-headers): CUDA's overloads are outside any namespace too
#include <string.h>  // NOLINT(modernize-deprecated-headers)
#endif

namespace hr::gpu {

// These take the marked address that a kernel is given: see kFaultSpan.
HR_ANYWHERE unsigned long long PastRecord(DeviceFault* marked) {
  return reinterpret_cast<unsigned long long>(marked) % kFaultSpan;
}
HR_ANYWHERE DeviceFault* RecordOf(DeviceFault* marked) {
  return reinterpret_cast<DeviceFault*>(reinterpret_cast<char*>(marked) - PastRecord(marked));
}
HR_ANYWHERE bool HasFailed(DeviceFault* marked) { return marked != nullptr && RecordOf(marked)->node != 0; }

HR_ANYWHERE void Report(DeviceFault* marked, FaultSite site, long long position = 0, long long value = 0,
                        long long limit = 0) {
  DeviceFault* fault = RecordOf(marked);
  const auto node = reinterpret_cast<unsigned long long>(site.node);
#ifdef __CUDA_ARCH__
  if (atomicCAS(&fault->node, 0ULL, node) != 0) return;
#else
  if (fault->node != 0) return;
  fault->node = node;
#endif
  fault->kind = site.kind;
  fault->position = position;
  fault->value = value;
  fault->limit = limit;
  fault->mark = static_cast<long long>(PastRecord(marked) / kMarkStep);
}

// These two are only stored and converted.
struct Half {
  unsigned short bits;
};
struct Bfloat16 {
  unsigned short bits;
};

template <class A, class B>
inline constexpr bool kSame = false;
template <class A>
inline constexpr bool kSame<A, A> = true;

template <class T>
concept Narrow = kSame<T, Half> || kSame<T, Bfloat16>;
template <class T>
concept Float = kSame<T, float> || kSame<T, double>;
template <class T>
concept Bits = !Float<T> && !Narrow<T>;
template <class T>
concept Integer = Bits<T> && !kSame<T, bool>;
template <class T>
concept Number = Float<T> || Integer<T>;

template <Number T>
inline constexpr bool kSigned = T(-1) < T(1);

template <class To, class From>
HR_ANYWHERE To BitCast(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

HR_ANYWHERE float Widen(Bfloat16 x) { return BitCast<float>(static_cast<unsigned>(x.bits) << 16); }

HR_ANYWHERE float Widen(Half x) {
  const unsigned sign = (x.bits & 0x8000U) << 16, rest = x.bits & 0x7FFFU;
  if (rest < 0x400) return BitCast<float>(sign | BitCast<unsigned>(static_cast<float>(rest) * 0x1p-24F));
  return BitCast<float>(sign | ((rest << 13) + (rest >= 0x7C00 ? 0x70000000U : 0x38000000U)));
}

// These round to the nearest, and ties to even.
HR_ANYWHERE Bfloat16 ToBfloat16(float x) {
  const auto bits = BitCast<unsigned>(x);
  return {static_cast<unsigned short>(x != x ? bits >> 16 | 0x40 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16)};
}

HR_ANYWHERE Half ToHalf(float x) {
  const unsigned bits = BitCast<unsigned>(x), rest = bits & 0x7FFFFFFFU;
  unsigned half = 0;
  if (rest >= 0x47800000U) {
    half = rest > 0x7F800000U ? 0x7E00 : 0x7C00;
  } else if (rest < 0x38800000U) {  // the sum's last bit is worth that of a subnormal half
    half = BitCast<unsigned>(BitCast<float>(rest) + 0.5F) - 0x3F000000U;
  } else {
    half = (rest - 0x38000000U + 0xFFF + (rest >> 13 & 1)) >> 13;
  }
  return {static_cast<unsigned short>(half | (bits >> 16 & 0x8000))};
}

// As on the CPU, a float that is out of range gives the lowest value of the integer through which it converts.
template <class To, class From>
HR_ANYWHERE To Convert(From x) {
  if constexpr (kSame<To, From>) {
    return x;
  } else if constexpr (Narrow<From>) {
    return Convert<To>(Widen(x));
  } else if constexpr (kSame<To, Half>) {
    return ToHalf(static_cast<float>(x));
  } else if constexpr (kSame<To, Bfloat16>) {
    return ToBfloat16(static_cast<float>(x));
  } else if constexpr (Float<From> && Integer<To>) {
    constexpr bool kWide = sizeof(To) == 8 || kSame<To, unsigned>;
    constexpr From kLimit = kWide ? From(0x1p63) : From(0x1p31);
    if (sizeof(To) == 8 && !kSigned<To> && x >= kLimit && x < 2 * kLimit) return static_cast<To>(x);
    return static_cast<To>(static_cast<long long>(x >= -kLimit && x < kLimit ? x : -kLimit));
  } else {
    return static_cast<To>(x);
  }
}

// Each has the name of its Fn, and exists for the types that the Fn is defined for.
// clang-format off
#define HR_GPU_UNARY_FUNCTIONS(X) \
  X(Neg) X(Abs) X(Sign) X(Floor) X(Ceil) X(Rint) X(Not) X(Sqrt) X(Exp) X(Expm1) X(Log) X(Log1p) X(Sigmoid) X(Erf) \
  X(Erfc) X(Lgamma) X(Sin) X(Cos) X(Tan) X(Asin) X(Acos) X(Atan) X(Sinh) X(Cosh) X(Tanh) X(Asinh) X(Acosh) X(Atanh)
#define HR_GPU_BINARY_FUNCTIONS(X) \
  X(Add) X(Sub) X(Mul) X(Div) X(Mod) X(FloorDiv) X(FloorMod) X(Pow) X(Max) X(Min) X(Atan2) X(And) X(Or) X(Xor) \
  X(ShiftLeft) X(ShiftRight) X(Equal) X(NotEqual) X(Less) X(LessEqual)

namespace scalar {

// Integers wrap, which only unsigned arithmetic promises.
template <Integer T>
HR_ANYWHERE auto Word(T x) {
  if constexpr (sizeof(T) == 8) return static_cast<unsigned long long>(x); else return static_cast<unsigned>(x);
}
template <Number T> HR_ANYWHERE bool IsNegative(T x) { if constexpr (kSigned<T>) return x < 0; else return false; }

template <Float T> HR_ANYWHERE T Neg(T x) { return -x; }
template <Float T> HR_ANYWHERE T Abs(T x) { return fabs(x); }
template <Float T> HR_ANYWHERE T Sign(T x) { return x > 0 ? T(1) : x < 0 ? T(-1) : x; }
template <Float T> HR_ANYWHERE T Floor(T x) { return floor(x); }
template <Float T> HR_ANYWHERE T Ceil(T x) { return ceil(x); }
template <Float T> HR_ANYWHERE T Rint(T x) { return rint(x); }
template <Float T> HR_ANYWHERE T Sqrt(T x) { return sqrt(x); }
template <Float T> HR_ANYWHERE T Exp(T x) { return exp(x); }
template <Float T> HR_ANYWHERE T Expm1(T x) { return expm1(x); }
template <Float T> HR_ANYWHERE T Log(T x) { return log(x); }
template <Float T> HR_ANYWHERE T Log1p(T x) { return log1p(x); }
template <Float T> HR_ANYWHERE T Sigmoid(T x) { const T e = exp(-fabs(x)); return (x < 0 ? e : T(1)) / (1 + e); }
template <Float T> HR_ANYWHERE T Erf(T x) { return erf(x); }
template <Float T> HR_ANYWHERE T Erfc(T x) { return erfc(x); }
template <Float T> HR_ANYWHERE T Lgamma(T x) { return lgamma(x); }
template <Float T> HR_ANYWHERE T Sin(T x) { return sin(x); }
template <Float T> HR_ANYWHERE T Cos(T x) { return cos(x); }
template <Float T> HR_ANYWHERE T Tan(T x) { return tan(x); }
template <Float T> HR_ANYWHERE T Asin(T x) { return asin(x); }
template <Float T> HR_ANYWHERE T Acos(T x) { return acos(x); }
template <Float T> HR_ANYWHERE T Atan(T x) { return atan(x); }
template <Float T> HR_ANYWHERE T Sinh(T x) { return sinh(x); }
template <Float T> HR_ANYWHERE T Cosh(T x) { return cosh(x); }
template <Float T> HR_ANYWHERE T Tanh(T x) { return tanh(x); }
template <Float T> HR_ANYWHERE T Asinh(T x) { return asinh(x); }
template <Float T> HR_ANYWHERE T Acosh(T x) { return acosh(x); }
template <Float T> HR_ANYWHERE T Atanh(T x) { return atanh(x); }

template <Float T> HR_ANYWHERE T Add(T x, T y) { return x + y; }
template <Float T> HR_ANYWHERE T Sub(T x, T y) { return x - y; }
template <Float T> HR_ANYWHERE T Mul(T x, T y) { return x * y; }
template <Float T> HR_ANYWHERE T Div(T x, T y) { return x / y; }
template <Float T> HR_ANYWHERE T Mod(T x, T y) { return fmod(x, y); }
template <Float T> HR_ANYWHERE T FloorDiv(T x, T y) { return floor(x / y); }
template <Float T> HR_ANYWHERE T Pow(T x, T y) { return pow(x, y); }
template <Float T> HR_ANYWHERE T Atan2(T x, T y) { return atan2(x, y); }

template <Integer T> HR_ANYWHERE T Neg(T x) { return T(0 - Word(x)); }
template <Integer T> HR_ANYWHERE T Abs(T x) { return IsNegative(x) ? Neg(x) : x; }
template <Integer T> HR_ANYWHERE T Sign(T x) { return T((x > 0) - IsNegative(x)); }
template <Integer T> HR_ANYWHERE T Rint(T x) { return x; }
template <Bits T> HR_ANYWHERE T Not(T x) { if constexpr (Integer<T>) return T(~x); else return !x; }

template <Integer T> HR_ANYWHERE T Add(T x, T y) { return T(Word(x) + Word(y)); }
template <Integer T> HR_ANYWHERE T Sub(T x, T y) { return T(Word(x) - Word(y)); }
template <Integer T> HR_ANYWHERE T Mul(T x, T y) { return T(Word(x) * Word(y)); }

// An integer `y` for which there is no result: that of Pow if `power`, and otherwise that of Div, Mod, FloorDiv and
// FloorMod. The functions themselves then give something harmless.
template <Integer T> HR_ANYWHERE bool IsRefused(T y, bool power) { return power ? IsNegative(y) : y == 0; }

template <Integer T> HR_ANYWHERE T Div(T x, T y) { return y == 0 || (kSigned<T> && y == T(-1)) ? Neg(x) : T(x / y); }
template <Integer T> HR_ANYWHERE T Mod(T x, T y) { return y == 0 || (kSigned<T> && y == T(-1)) ? T(0) : T(x % y); }
template <Number T> HR_ANYWHERE bool RoundsDown(T rest, T y) { return rest != 0 && IsNegative(rest) != IsNegative(y); }
template <Integer T> HR_ANYWHERE T FloorDiv(T x, T y) { return T(Div(x, y) - RoundsDown(Mod(x, y), y)); }
template <Number T> HR_ANYWHERE T FloorMod(T x, T y) { const T r = Mod(x, y); return RoundsDown(r, y) ? T(r + y) : r; }
template <Integer T> HR_ANYWHERE T Pow(T x, T y) {
  T result = 1;
  for (; y > 0; y >>= 1, x = Mul(x, x)) result = (y & 1) != 0 ? Mul(result, x) : result;
  return result;
}

template <Integer T> HR_ANYWHERE int Places(T y) {
  constexpr int kMost = 8 * sizeof(T) - 1;
  return IsNegative(y) ? 0 : y < kMost ? int(y) : kMost;
}
template <Integer T> HR_ANYWHERE T ShiftLeft(T x, T y) { return T(Word(x) << Places(y)); }
template <Integer T> HR_ANYWHERE T ShiftRight(T x, T y) { return T(x >> Places(y)); }
template <Bits T> HR_ANYWHERE T And(T x, T y) { return T(x & y); }
template <Bits T> HR_ANYWHERE T Or(T x, T y) { return T(x | y); }
template <Bits T> HR_ANYWHERE T Xor(T x, T y) { return T(x ^ y); }

// NaN if either is.
template <Number T> HR_ANYWHERE T Max(T x, T y) { return x < y || y != y ? y : x; }
template <Number T> HR_ANYWHERE T Min(T x, T y) { return y < x || y != y ? y : x; }

template <class T> requires(!Narrow<T>) HR_ANYWHERE bool Equal(T x, T y) { return x == y; }
template <class T> requires(!Narrow<T>) HR_ANYWHERE bool NotEqual(T x, T y) { return x != y; }
template <class T> requires(!Narrow<T>) HR_ANYWHERE bool Less(T x, T y) { return x < y; }
template <class T> requires(!Narrow<T>) HR_ANYWHERE bool LessEqual(T x, T y) { return x <= y; }

}  // namespace scalar
// clang-format on

}  // namespace hr::gpu
