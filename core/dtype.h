// Element types.
#pragma once

#include <complex>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

// Include <Eigen/Core> to work with elements of these two.
namespace Eigen {
struct half;
struct bfloat16;
}  // namespace Eigen

namespace hr {

// The numbers are TensorFlow's. A graph may carry other numbers, but no Tensor has them.
enum DType : int32_t {
  kUnknownType = 0,
  kFloat = 1,
  kDouble = 2,
  kInt32 = 3,
  kUint8 = 4,
  kInt16 = 5,
  kInt8 = 6,
  kString = 7,
  kComplex64 = 8,
  kInt64 = 9,
  kBool = 10,
  kQint8 = 11,  // the quantised types have the elements of the plain integers, and only ops that say so take them
  kQuint8 = 12,
  kQint32 = 13,
  kBfloat16 = 14,
  kQint16 = 15,
  kQuint16 = 16,
  kUint16 = 17,
  kComplex128 = 18,
  kHalf = 19,
  kResource = 20,  // the handle of a variable, a table or the like
  kVariant = 21,   // a list of tensors. Neither can be fed or fetched.
  kUint32 = 22,
  kUint64 = 23,
};

// NumPy's name for the type, such as "float32".
std::string DTypeName(DType dtype);
// The reverse; kUnknownType if there is none.
DType DTypeNamed(std::string_view name);
// Bytes per element, or 0 if no Tensor can have the type. A string element is a std::string.
int SizeOf(DType dtype);

template <class Sink>
void AbslStringify(Sink& sink, DType dtype) {
  sink.Append(DTypeName(dtype));
}

class DTypeSet {
 public:
  constexpr DTypeSet(std::initializer_list<DType> dtypes) noexcept {
    for (const DType dtype : dtypes) bits_ |= uint64_t{1} << dtype;
  }
  constexpr bool contains(DType dtype) const { return dtype >= 0 && dtype < 64 && (bits_ >> dtype & 1) != 0; }
  constexpr DTypeSet operator|(DTypeSet other) const noexcept {
    other.bits_ |= bits_;
    return other;
  }
  std::string ToString() const;

 private:
  uint64_t bits_ = 0;
};

inline constexpr DTypeSet kHalves = {kHalf, kBfloat16};
inline constexpr DTypeSet kFloats = kHalves | DTypeSet{kFloat, kDouble};
inline constexpr DTypeSet kComplexes = {kComplex64, kComplex128};
inline constexpr DTypeSet kIndexTypes = {kInt32, kInt64};
inline constexpr DTypeSet kSignedIntegers = {kInt8, kInt16, kInt32, kInt64};
inline constexpr DTypeSet kIntegers = kSignedIntegers | DTypeSet{kUint8, kUint16, kUint32, kUint64};
inline constexpr DTypeSet kReals = kFloats | kIntegers;
inline constexpr DTypeSet kNumbers = kReals | kComplexes;
inline constexpr DTypeSet kQuantized = {kQint8, kQuint8, kQint16, kQuint16, kQint32};
inline constexpr DTypeSet kAllTypes = kNumbers | DTypeSet{kBool, kString};

// The DType of a C++ element type.
template <class T>
inline constexpr DType kDTypeOf = kUnknownType;
#define HR_INTERNAL_DTYPE(type, dtype) \
  template <>                          \
  inline constexpr DType kDTypeOf<type> = dtype
HR_INTERNAL_DTYPE(float, kFloat);
HR_INTERNAL_DTYPE(double, kDouble);
HR_INTERNAL_DTYPE(Eigen::half, kHalf);
HR_INTERNAL_DTYPE(Eigen::bfloat16, kBfloat16);
HR_INTERNAL_DTYPE(std::complex<float>, kComplex64);
HR_INTERNAL_DTYPE(std::complex<double>, kComplex128);
HR_INTERNAL_DTYPE(int8_t, kInt8);
HR_INTERNAL_DTYPE(int16_t, kInt16);
HR_INTERNAL_DTYPE(int32_t, kInt32);
HR_INTERNAL_DTYPE(int64_t, kInt64);
HR_INTERNAL_DTYPE(uint8_t, kUint8);
HR_INTERNAL_DTYPE(uint16_t, kUint16);
HR_INTERNAL_DTYPE(uint32_t, kUint32);
HR_INTERNAL_DTYPE(uint64_t, kUint64);
HR_INTERNAL_DTYPE(bool, kBool);
HR_INTERNAL_DTYPE(std::string, kString);
#undef HR_INTERNAL_DTYPE

}  // namespace hr
