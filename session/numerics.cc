#include "session/numerics.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "absl/strings/str_join.h"
#include "core/elements.h"

namespace hr {
namespace {

// The two parts of a complex number count as two numbers.
struct Census {
  int64_t count = 0, nans = 0, infinities = 0, zeros = 0;
  int64_t first_nan = -1, first_infinity = -1;  // places among the elements
  double least = std::numeric_limits<double>::infinity(), most = -least;

  explicit Census(const Tensor& tensor) {
    const int parts = kComplexes.contains(tensor.dtype()) ? 2 : 1;
    const DType dtype = parts == 1 ? tensor.dtype() : tensor.dtype() == kComplex64 ? kFloat : kDouble;
    if (!(kReals | DTypeSet{kBool}).contains(dtype)) return;
    count = tensor.num_elements() * parts;
    std::array<double, 1024> numbers;
    for (int64_t start = 0; start < count; start += numbers.size()) {
      const int64_t length = std::min<int64_t>(numbers.size(), count - start);
      FindConverter(dtype, kDouble)(static_cast<const char*>(tensor.raw()) + start * SizeOf(dtype), numbers.data(),
                                    length);
      for (int64_t i = 0; i < length; ++i) Add(numbers[i], (start + i) / parts);
    }
  }

  void Add(double number, int64_t place) {
    if (std::isnan(number)) {
      if (nans++ == 0) first_nan = place;
      return;
    }
    if (std::isinf(number) && infinities++ == 0) first_infinity = place;
    zeros += number == 0 ? 1 : 0;
    least = std::min(least, number);
    most = std::max(most, number);
  }

  std::string Range() const {
    if (count == 0) return "";
    if (least == most) return absl::StrCat(count == 1 ? ", which is " : ", all ", least);
    return absl::StrCat(", from ", least, " to ", most,
                        zeros == 0 ? "" : absl::StrCat(", with ", zeros, zeros == 1 ? " zero" : " zeros"));
  }
};

std::string Position(const Shape& shape, int64_t place) {
  Ints index = Strides(shape);
  for (int axis = 0; axis < shape.rank(); ++axis) index[axis] = place / index[axis] % shape[axis];
  return absl::StrCat("[", absl::StrJoin(index, ", "), "]");
}

}  // namespace

absl::Status CheckNumerics(absl::Span<const std::string> names, absl::Span<const Tensor> inputs,
                           absl::Span<const Tensor> results) {
  for (const Tensor& result : results) {
    const Census made(result);
    if (made.nans == 0 && made.infinities == 0) continue;
    const std::vector<Census> given(inputs.begin(), inputs.end());
    const bool finite = std::ranges::none_of(given, &Census::infinities);
    if (std::ranges::any_of(given, &Census::nans) || (made.nans == 0 && !finite)) continue;

    const bool nan = made.nans > 0;
    std::string text = absl::StrCat("it made ", nan ? "NaN" : "inf", " of ", finite ? "finite" : "infinite", " inputs");
    if (result.shape().rank() > 0) {
      absl::StrAppend(&text, ": in ", nan ? made.nans : made.infinities, " of the ", made.count, " numbers of its ",
                      result.dtype(), result.shape(), ", first at ",
                      Position(result.shape(), nan ? made.first_nan : made.first_infinity));
    }
    absl::Status status = absl::InvalidArgumentError(text);
    for (size_t i = 0; i < inputs.size(); ++i) {
      status = AddLine(
          status, absl::StrCat("input '", names[i], "' is ", inputs[i].dtype(), inputs[i].shape(), given[i].Range()));
    }
    return status;
  }
  return absl::OkStatus();
}

}  // namespace hr
