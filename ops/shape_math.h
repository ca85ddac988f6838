// Arithmetic on shapes and indices, for gradients. It serves any rank, and folds to constants where shapes are known.
#pragma once

#include <initializer_list>
#include <string_view>

#include "ops/calculus.h"
#include "ops/common.h"

namespace hr::ops {

// Like ShapeOf, it gives int32 and does not make a loop keep `x`.
Value RankOf(Value x);

// An input that names an axis of `x`, as an int32 scalar from 0 on.
Value AxisOf(Value x, Value axis);
// 0, 1, ... up to `count`.
Value Iota(const Operand& count);
// Each element's place in row-major order, in a tensor of this shape.
Value Places(Value shape);
// vector[begin:end], and the product of a vector's elements.
Value Stretch(Value vector, const Operand& begin, const Operand& end);
Value Product(Value vector);
Value Flat(Value x);

// Some of a node's attrs, for the op that undoes it.
Attrs AttrsNamed(const Node& node, std::initializer_list<std::string_view> names);

// The gradient of the scalar `fill` that an op pads its result with. `mask` is that result for zeros padded with ones.
Value FillGradient(Value dy, Value mask, Value fill);

}  // namespace hr::ops
