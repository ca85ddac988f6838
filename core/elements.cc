#include "core/elements.h"

#include <Eigen/Core>
#include <cstring>
#include <limits>

#include "absl/hash/hash.h"
#include "core/dispatch.h"
#include "core/quantized.h"

namespace hr {
namespace {

template <class T>
constexpr bool kIsHalf = kHalves.contains(kDTypeOf<T>);

// C++ leaves a float that is out of range undefined. This gives what TensorFlow gives on x86: the lowest value of
// the 32- or 64-bit integer through which it converts.
template <class To, class From>
To FloatToInteger(From x) {
  using Wide = std::conditional_t<sizeof(To) == 8 || std::is_same_v<To, uint32_t>, int64_t, int32_t>;
  constexpr Wide kLowest = std::numeric_limits<Wide>::min();
  constexpr From kLimit = -static_cast<From>(kLowest);
  if constexpr (std::is_same_v<To, uint64_t>) {
    if (x >= kLimit && x < 2 * kLimit) return static_cast<To>(x);
  }
  return static_cast<To>(x >= -kLimit && x < kLimit ? static_cast<Wide>(x) : kLowest);
}

template <class To, class From>
To ConvertOne(From x) {
  if constexpr (std::is_same_v<To, From>) {
    return x;
  } else if constexpr (kIsHalf<From>) {
    return ConvertOne<To>(static_cast<float>(x));
  } else if constexpr (kIsComplex<From> && kIsComplex<To>) {
    return To(x);
  } else if constexpr (kIsComplex<From>) {
    return ConvertOne<To>(x.real());
  } else if constexpr (kIsComplex<To>) {
    return To(static_cast<To::value_type>(x));
  } else if constexpr (kIsHalf<To>) {
    return To(static_cast<float>(x));
  } else if constexpr (std::is_floating_point_v<From> && kIntegers.contains(kDTypeOf<To>)) {
    return FloatToInteger<To>(x);
  } else {
    return static_cast<To>(x);
  }
}

template <class Word>
void FillWords(const void* value, void* to, int64_t count) {
  Word word;
  std::memcpy(&word, value, sizeof word);
  for (int64_t i = 0; i < count; ++i) std::memcpy(static_cast<char*>(to) + i * sizeof word, &word, sizeof word);
}

}  // namespace

void CopyElements(DType dtype, const void* from, void* to, int64_t count) {
  if (dtype == kString) {
    std::copy_n(static_cast<const std::string*>(from), count, static_cast<std::string*>(to));
  } else if (count > 0) {
    std::memcpy(to, from, count * SizeOf(dtype));
  }
}

void FillElements(DType dtype, const void* value, void* to, int64_t count) {
  if (count == 0) return;
  const int size = SizeOf(dtype);
  if (dtype == kString) {
    std::fill_n(static_cast<std::string*>(to), count, value ? *static_cast<const std::string*>(value) : "");
  } else if (value == nullptr || size == 1) {
    std::memset(to, value ? *static_cast<const uint8_t*>(value) : 0, count * size);
  } else if (size == 2) {
    FillWords<uint16_t>(value, to, count);
  } else if (size == 4) {
    FillWords<uint32_t>(value, to, count);
  } else if (size == 8) {
    FillWords<uint64_t>(value, to, count);
  } else {
    FillWords<std::array<uint64_t, 2>>(value, to, count);
  }
}

Converter FindConverter(DType from, DType to) {
  using Types = Joined<NumberAndBoolTypes, internal::TypeList<Eigen::half, Eigen::bfloat16>>;
  return Dispatch<Types>(PlainType(from), [&]<class From>() {
    return Dispatch<Types>(PlainType(to), []<class To>() -> Converter {
      return [](const void* x, void* y, size_t count) {
        for (size_t i = 0; i < count; ++i) static_cast<To*>(y)[i] = ConvertOne<To>(static_cast<const From*>(x)[i]);
      };
    });
  });
}

absl::StatusOr<Tensor> Convert(const Tensor& tensor, DType dtype) {
  if (tensor.dtype() == dtype) return tensor;
  HR_REQUIRE(tensor.dtype() != kString && dtype != kString, "cannot convert ", tensor.dtype(), " to ", dtype);
  HR_ASSIGN_OR_RETURN(Tensor converted, Tensor::Allocate(dtype, tensor.shape()));
  FindConverter(tensor.dtype(), dtype)(tensor.raw(), converted.raw(), tensor.num_elements());
  return converted;
}

Ints ToInts(const Tensor& tensor) {
  Ints values(tensor.num_elements());
  FindConverter(tensor.dtype(), kInt64)(tensor.raw(), values.data(), values.size());
  return values;
}

Tensor FromInts(DType dtype, Shape shape, absl::Span<const int64_t> values) {
  return Convert(Tensor::Of<int64_t>(std::move(shape), values), dtype).value();
}

void NormalizeBools(const Tensor& tensor) {
  if (tensor.dtype() == kBool) FindConverter(kUint8, kBool)(tensor.raw(), tensor.raw(), tensor.num_elements());
}

size_t HashElements(const Tensor& tensor) {
  if (tensor.dtype() == kString) return absl::HashOf(tensor.values<std::string>());
  return absl::HashOf(std::string_view(static_cast<const char*>(tensor.raw()), tensor.num_bytes()));
}

}  // namespace hr
