// What the hand-written kernels are made of. They compile for the host and for CUDA, so the virtual device runs the
// very code that a GPU runs. Each is plain data, which is passed by value, with
//
//   Types, dtype             the element types that it is compiled for, and the one to use
//   count()                  how many items of work there are, which may be done in any order or all at once
//   Run<T>(args, item)       does one of them
//   Run<T>(args, item, team) the same, if the kernel has a length(): see Alone
#pragma once

#include <cstdint>

#include "core/dtype.h"
#include "ops/gpu/scalars.h"

namespace hr::gpu {

inline constexpr int kMostAxes = 8;

// The buffers of one launch.
struct Args {
  static constexpr int kMost = 8;

  template <class T>
  HR_ANYWHERE T* at(int i) const {
    return static_cast<T*>(pointers[i]);
  }

  void* pointers[kMost];
};

struct alignas(16) Word16 {
  uint64_t halves[2];
};

template <class T>
inline constexpr DType kTypeOf = kDTypeOf<T>;
template <>
inline constexpr DType kTypeOf<Half> = kHalf;
template <>
inline constexpr DType kTypeOf<Bfloat16> = kBfloat16;
template <>
inline constexpr DType kTypeOf<Word16> = kComplex128;

template <class... Ts>
struct Among {
  // Calls `fn<T>()` for the T that `dtype` stands for. Returns false if there is none.
  template <class Fn>
  static bool Choose(DType dtype, Fn&& fn) {
    return ((dtype == kTypeOf<Ts> && (fn.template operator()<Ts>(), true)) || ...);
  }
};

using Floats = Among<float, double>;
using Numbers = Among<float, double, int32_t, int64_t>;
using Elements = Among<float, double, int32_t, int64_t, bool, Half, Bfloat16, int8_t, int16_t, uint8_t, uint16_t,
                       uint32_t, uint64_t>;
// Data is moved in words, whatever its type.
using Words = Among<uint8_t, uint16_t, uint32_t, uint64_t, Word16>;
constexpr DType WordOf(int64_t bytes) {
  return bytes == 1 ? kUint8 : bytes == 2 ? kUint16 : bytes == 4 ? kUint32 : bytes == 8 ? kUint64 : kTypeOf<Word16>;
}

// A team is the threads that share one item of about length() elements. This is the host's, and a GPU's is a warp or a
// block. All its members must call Join together, and each gets the values of all, joined by an associative function.
struct Alone {
  HR_ANYWHERE int lane() const { return 0; }
  HR_ANYWHERE int lanes() const { return 1; }
  template <class T, class Fn>
  HR_ANYWHERE T Join(T value, Fn) const {
    return value;
  }
};

template <class Kernel>
concept ForTeams = requires(const Kernel kernel) { kernel.length(); };

struct Plus {
  template <class T>
  HR_ANYWHERE T operator()(T x, T y) const {
    return scalar::Add(x, y);
  }
};
struct Greatest {
  template <class T>
  HR_ANYWHERE T operator()(T x, T y) const {
    return scalar::Max(x, y);
  }
};

// The finite limits of a type. CUDA code may not call std::numeric_limits.
template <Number T>
HR_ANYWHERE T Highest() {
  if constexpr (Float<T>) {
    return sizeof(T) == 4 ? T(0x1.fffffep127) : T(0x1.fffffffffffffp1023);
  } else {
    return T(~0ULL >> (64 - 8 * sizeof(T) + kSigned<T>));
  }
}
template <Number T>
HR_ANYWHERE T Lowest() {
  return Float<T> ? T(-Highest<T>()) : T(-Highest<T>() - 1);
}
// The same, but infinite for floats.
template <Number T>
HR_ANYWHERE T Top() {
  if constexpr (Float<T>) return T(BitCast<float>(0x7F800000U));
  return Highest<T>();
}
template <Number T>
HR_ANYWHERE T Bottom() {
  return Float<T> ? T(-Top<T>()) : Lowest<T>();
}

enum class Combine : uint8_t { kSum, kProduct, kMax, kMin, kSubtract, kReplace };

struct Combiner {
  template <class T>
  HR_ANYWHERE T operator()(T x, T y) const {
    switch (combine) {
      case Combine::kSum:
        return scalar::Add(x, y);
      case Combine::kProduct:
        return scalar::Mul(x, y);
      case Combine::kMax:
        return scalar::Max(x, y);
      case Combine::kMin:
        return scalar::Min(x, y);
      case Combine::kSubtract:
        return scalar::Sub(x, y);
      default:
        return y;
    }
  }

  template <class T>
  HR_ANYWHERE T Identity(bool finite = false) const {
    if (combine == Combine::kMax) return finite ? Lowest<T>() : Bottom<T>();
    if (combine == Combine::kMin) return finite ? Highest<T>() : Top<T>();
    return T(combine == Combine::kProduct ? 1 : 0);
  }

  Combine combine;
};

// For indices, whose type is not worth a template. They have 2, 4 or 8 bytes, or are uint8.
HR_ANYWHERE int64_t ReadIndex(const void* indices, int bytes, int64_t i) {
  if (bytes == 4) return static_cast<const int32_t*>(indices)[i];
  if (bytes == 8) return static_cast<const int64_t*>(indices)[i];
  return bytes == 2 ? static_cast<const int16_t*>(indices)[i] : static_cast<const uint8_t*>(indices)[i];
}

HR_ANYWHERE void WriteIndex(void* indices, int bytes, int64_t i, int64_t value) {
  if (bytes == 8) static_cast<int64_t*>(indices)[i] = value;
  if (bytes == 4) static_cast<int32_t*>(indices)[i] = static_cast<int32_t>(value);
  if (bytes == 2) static_cast<uint16_t*>(indices)[i] = static_cast<uint16_t>(value);
}

}  // namespace hr::gpu
