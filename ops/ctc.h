// Connectionist temporal classification (Graves and others, 2006): what its loss and its decoders have in common.
// Their input 0 holds logits, as [steps, batch, classes], and their last input is each sequence's length.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "ops/composite.h"

namespace hr::ops::ctc {

template <class T>
inline constexpr T kNever = -std::numeric_limits<T>::infinity();  // the logarithm of no chance

template <class T>
T LogAdd(T a, T b) {
  if (a == kNever<T> || b == kNever<T>) return a == kNever<T> ? b : a;
  return std::max(a, b) + std::log1p(std::exp(-std::abs(a - b)));
}

// What to subtract from logits to make them the logarithms of probabilities.
template <class Sum, class T>
Sum LogTotal(absl::Span<const T> logits) {
  const Sum largest = *std::ranges::max_element(logits);
  Sum total = 0;
  for (const T logit : logits) total += std::exp(logit - largest);
  return largest + std::log(total);
}

// Checks the two inputs, and returns the shape of the logits.
inline absl::StatusOr<Shape> LogitsShape(const ShapeContext& c) {
  HR_ASSIGN_OR_RETURN(Shape shape, c.WithRank(0, 3));
  HR_REQUIRE(shape[0] != 0 && shape[2] != 0, "'inputs' has shape ", shape, ", but needs a step and a class");
  HR_RETURN_IF_ERROR(RequireShape(c, -1, {shape.dim(1)}));
  return shape.Set(1, shape.dim(1).Or(c.input(-1).dim(0)));
}

// The two inputs, as a kernel reads them.
struct Sequences {
  explicit Sequences(const NodeContext& c)
      : steps(c.input(0)[0]), batch(c.input(0)[1]), classes(c.input(0)[2]), lengths(c.num_inputs() - 1) {}

  absl::Status CheckLengths(const RunContext& run) const {
    for (int64_t b = 0; b < batch; ++b) {
      HR_REQUIRE(Length(run, b) >= 0 && Length(run, b) <= steps, "sequence_length[", b, "] is ", Length(run, b),
                 ", but there are ", steps, " steps");
    }
    return absl::OkStatus();
  }
  int64_t Length(const RunContext& run, int64_t b) const { return run.input<int32_t>(lengths)[b]; }
  int64_t Offset(int64_t step, int64_t b) const { return (step * batch + b) * classes; }
  template <class T>
  absl::Span<const T> Logits(const RunContext& run, int64_t step, int64_t b) const {
    return {run.input<T>(0) + Offset(step, b), static_cast<size_t>(classes)};
  }

  int64_t steps, batch, classes;
  int lengths;  // the number of that input
};

}  // namespace hr::ops::ctc
