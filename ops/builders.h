// The everyday ops by name, under the rules of graph/build.h. Build() reaches all the others.
#pragma once

#include <cstdint>
#include <string>

#include "graph/build.h"

namespace hr {

Value Abs(Value x);
Value Sign(Value x);
Value Square(Value x);
Value Sqrt(Value x);
Value Rsqrt(Value x);
Value Exp(Value x);
Value Log(Value x);
Value Sin(Value x);
Value Cos(Value x);
Value Tanh(Value x);
Value Sigmoid(Value x);
Value Relu(Value x);
Value Softmax(Value logits);
// These two return `x` itself if there is nothing to do.
Value Conj(Value x);
Value Cast(Value x, DType dtype);
Value StopGradient(Value x);
Value OnesLike(Value x);

Value Pow(const Operand& x, const Operand& y);
Value Maximum(const Operand& x, const Operand& y);
Value Minimum(const Operand& x, const Operand& y);
Value Equal(const Operand& x, const Operand& y);
Value Select(Value condition, const Operand& if_true, const Operand& if_false);  // broadcasts all three

// Over all axes, or over some.
Value Sum(Value x);
Value Sum(Value x, const Operand& axes, bool keep_dims = false);
Value Mean(Value x);
Value Mean(Value x, const Operand& axes, bool keep_dims = false);

// Any axes before the last two are batch axes, and are broadcast.
Value MatMul(Value a, Value b, bool transpose_a = false, bool transpose_b = false);

Value Reshape(Value x, const Operand& shape);
Value ExpandDims(Value x, const Operand& axis);
Value Transpose(Value x, const Operand& permutation);
Value BroadcastTo(const Operand& x, const Operand& shape);
Value Concat(Operands parts, const Operand& axis);
Value Stack(const Operands& parts, int64_t axis = 0);
Value Gather(Value params, const Operand& indices, const Operand& axis = 0);
// As in Python: x[index], x[begin:end] and x[begin:].
Value At(Value x, int64_t index);
Value Between(Value x, int64_t begin, int64_t end);
Value From(Value x, int64_t begin);

// These take a variable, and give its new value.
Value Assign(Value variable, const Operand& value);
Value AssignAdd(Value variable, const Operand& value);

}  // namespace hr
