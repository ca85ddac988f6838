// What the gradients of the arithmetic ops have in common.
#pragma once

#include <optional>

#include "ops/common.h"

namespace hr::ops {

// Whether broadcasting against `other` is sure to leave `shape` as it is.
bool Absorbs(const Shape& shape, const Shape& other);

// Sums a gradient of the output's shape back to that of an input, for an op that broadcasts all its inputs.
Value BackToInput(const GradContext& g, int input, Value grad);

// The elements of an integer tensor, if they are known while the graph is built.
std::optional<Ints> StaticInts(Value x);

// The number of elements, as an int64 scalar.
Value CountOf(Value x);

// Of complex numbers.
Value RealPart(Value z);
Value ImaginaryPart(Value z);

// A product of batches of matrices. A flag takes the conjugate transpose.
inline Value AdjointProduct(Value a, Value b, bool adjoint_a = false, bool adjoint_b = false) {
  return Build("BatchMatMulV2", {a, b}, {{"adj_x", adjoint_a}, {"adj_y", adjoint_b}});
}

inline Value Not(Value p) { return Build("LogicalNot", {p}); }
inline Value Both(Value p, Value q) { return Build("LogicalAnd", {p, q}); }

}  // namespace hr::ops
