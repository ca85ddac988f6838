#include "cli/difference.h"

#include <cmath>
#include <limits>

#include "absl/strings/str_format.h"
#include "core/elements.h"

namespace hr::cli {
namespace {

constexpr double kInfinite = std::numeric_limits<double>::infinity();

// A complex number counts as two.
absl::StatusOr<Tensor> AsDoubles(const Tensor& tensor) {
  if (!kComplexes.contains(tensor.dtype())) return Convert(tensor, kDouble);
  const DType part = tensor.dtype() == kComplex64 ? kFloat : kDouble;
  return Convert(Tensor::Borrow(part, {2 * tensor.num_elements()}, tensor.raw()), kDouble);
}

Difference At(int64_t place, double size, const Tensor& tensor, const Tensor& reference) {
  return {size, absl::StrCat("element ", place, " of its ", tensor.dtype(), tensor.shape(), " is ",
                             tensor.View({}, place).Preview(), " against ", reference.View({}, place).Preview())};
}

}  // namespace

absl::StatusOr<Difference> Compare(const Tensor& tensor, const Tensor& reference) {
  if (tensor.dtype() != reference.dtype() || tensor.shape() != reference.shape()) {
    return Difference{kInfinite, absl::StrCat("it is ", tensor.dtype(), tensor.shape(), " against ", reference.dtype(),
                                              reference.shape())};
  }
  if (Identical(tensor, reference)) return Difference();
  if (!(kFloats | kComplexes).contains(tensor.dtype())) {
    int64_t place = 0;
    while (Identical(tensor.View({}, place), reference.View({}, place))) ++place;
    return At(place, kInfinite, tensor, reference);
  }
  HR_ASSIGN_OR_RETURN(const Tensor ours, AsDoubles(tensor));
  HR_ASSIGN_OR_RETURN(const Tensor theirs, AsDoubles(reference));
  double scale = 0, worst = 0;
  int64_t place = 0;
  for (int64_t i = 0; i < ours.num_elements(); ++i) {
    const double a = ours.data<double>()[i], b = theirs.data<double>()[i];
    if (std::isfinite(b)) scale = std::max(scale, std::abs(b));
    if (a == b || (std::isnan(a) && std::isnan(b))) continue;
    const double gap = std::isfinite(a) && std::isfinite(b) ? std::abs(a - b) : kInfinite;
    if (gap > worst) std::tie(worst, place) = std::pair(gap, i / (ours.num_elements() / tensor.num_elements()));
  }
  if (worst == 0) return Difference();
  Difference difference = At(place, worst / scale, tensor, reference);
  if (std::isfinite(difference.size))
    absl::StrAppendFormat(&difference.text, ", which is %.2g of the largest", difference.size);
  return difference;
}

}  // namespace hr::cli
