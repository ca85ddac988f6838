// From a DType known at run time to a C++ type.
#pragma once

#include <complex>
#include <type_traits>

#include "core/dtype.h"
#include "core/status.h"

namespace hr {

inline constexpr DTypeSet kInexact = kFloats | kComplexes;

template <class T>
inline constexpr bool kIsComplex = false;
template <class T>
inline constexpr bool kIsComplex<std::complex<T>> = true;

namespace internal {
template <class... Ts>
struct TypeList {};

template <class... As, class... Bs>
TypeList<As..., Bs...> operator+(TypeList<As...>, TypeList<Bs...>);

template <class Fn, class T, class... Rest>
auto DispatchOver(TypeList<T, Rest...>, DType dtype, Fn& fn) {
  if constexpr (sizeof...(Rest) > 0) {
    if (dtype != kDTypeOf<T>) return DispatchOver(TypeList<Rest...>(), dtype, fn);
  }
  HR_CHECK(dtype == kDTypeOf<T>);
  return fn.template operator()<T>();
}
}  // namespace internal

// The half types are in none of these lists: they are computed in float.
using FloatTypes = internal::TypeList<float, double>;
using ComplexTypes = internal::TypeList<std::complex<float>, std::complex<double>>;
using IndexTypes = internal::TypeList<int32_t, int64_t>;
using IntegerTypes = internal::TypeList<int32_t, int64_t, int8_t, int16_t, uint8_t, uint16_t, uint32_t, uint64_t>;

template <class... Lists>
using Joined = decltype((Lists() + ...));
using RealTypes = Joined<FloatTypes, IntegerTypes>;
using NumberTypes = Joined<RealTypes, ComplexTypes>;
using NumberAndBoolTypes = Joined<NumberTypes, internal::TypeList<bool>>;

// Calls `fn<T>()` for the T of `Types` that `dtype` stands for, which must exist.
template <class Types, class Fn>
auto Dispatch(DType dtype, Fn fn) {
  return internal::DispatchOver(Types(), dtype, fn);
}

}  // namespace hr
