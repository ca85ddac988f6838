#include "ops/builders.h"

#include <numeric>

namespace hr {
namespace {

Operand AllAxes(Value x) {
  if (!x.shape().has_rank()) return Build("Range", {0, Build("Rank", {x}), 1});
  Ints axes(x.shape().rank());
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Value Sliced(Value x, int64_t begin, int64_t end, Attrs masks) {
  return Build("StridedSlice", {x, {begin}, {end}, {1}}, std::move(masks));
}

}  // namespace

Value Abs(Value x) { return Build("Abs", {x}); }
Value Sign(Value x) { return Build("Sign", {x}); }
Value Square(Value x) { return Build("Square", {x}); }
Value Sqrt(Value x) { return Build("Sqrt", {x}); }
Value Rsqrt(Value x) { return Build("Rsqrt", {x}); }
Value Exp(Value x) { return Build("Exp", {x}); }
Value Log(Value x) { return Build("Log", {x}); }
Value Sin(Value x) { return Build("Sin", {x}); }
Value Cos(Value x) { return Build("Cos", {x}); }
Value Tanh(Value x) { return Build("Tanh", {x}); }
Value Sigmoid(Value x) { return Build("Sigmoid", {x}); }
Value Relu(Value x) { return Build("Relu", {x}); }
Value Softmax(Value logits) { return Build("Softmax", {logits}); }
Value Conj(Value x) { return kComplexes.contains(x.dtype()) ? Build("Conj", {x}) : x; }
Value Cast(Value x, DType dtype) { return x.dtype() == dtype ? x : Build("Cast", {x}, {{"DstT", dtype}}); }
Value StopGradient(Value x) { return Build("StopGradient", {x}); }
Value OnesLike(Value x) { return Build("Fill", {ShapeOf(x), 1}, {{"T", x.dtype()}}); }

Value Pow(const Operand& x, const Operand& y) { return Build("Pow", {x, y}); }
Value Maximum(const Operand& x, const Operand& y) { return Build("Maximum", {x, y}); }
Value Minimum(const Operand& x, const Operand& y) { return Build("Minimum", {x, y}); }
Value Equal(const Operand& x, const Operand& y) { return Build("Equal", {x, y}); }
Value Select(Value condition, const Operand& if_true, const Operand& if_false) {
  return Build("SelectV2", {condition, if_true, if_false});
}

Value Sum(Value x) { return Sum(x, AllAxes(x)); }
Value Sum(Value x, const Operand& axes, bool keep_dims) { return Build("Sum", {x, axes}, {{"keep_dims", keep_dims}}); }
Value Mean(Value x) { return Mean(x, AllAxes(x)); }
Value Mean(Value x, const Operand& axes, bool keep_dims) {
  return Build("Mean", {x, axes}, {{"keep_dims", keep_dims}});
}

Value MatMul(Value a, Value b, bool transpose_a, bool transpose_b) {
  if (a.shape().rank() == 2 && b.shape().rank() == 2) {
    return Build("MatMul", {a, b}, {{"transpose_a", transpose_a}, {"transpose_b", transpose_b}});
  }
  // This op's flags also conjugate.
  return Build("BatchMatMulV2", {transpose_a ? Conj(a) : a, transpose_b ? Conj(b) : b},
               {{"adj_x", transpose_a}, {"adj_y", transpose_b}});
}

Value Reshape(Value x, const Operand& shape) { return Build("Reshape", {x, shape}); }
Value ExpandDims(Value x, const Operand& axis) { return Build("ExpandDims", {x, axis}); }
Value Transpose(Value x, const Operand& permutation) { return Build("Transpose", {x, permutation}); }
Value BroadcastTo(const Operand& x, const Operand& shape) { return Build("BroadcastTo", {x, shape}); }
Value Concat(Operands parts, const Operand& axis) {
  if (parts.size() == 1) return Build("Identity", parts);  // TensorFlow's op wants two
  parts.push_back(axis);
  return Build("ConcatV2", parts);
}
Value Stack(const Operands& parts, int64_t axis) { return Build("Pack", parts, {{"axis", axis}}); }
Value Gather(Value params, const Operand& indices, const Operand& axis) {
  return Build("GatherV2", {params, indices, axis});
}
Value At(Value x, int64_t index) { return Sliced(x, index, index + 1, {{"shrink_axis_mask", int64_t{1}}}); }
Value Between(Value x, int64_t begin, int64_t end) { return Sliced(x, begin, end, {}); }
Value From(Value x, int64_t begin) { return Sliced(x, begin, 0, {{"end_mask", int64_t{1}}}); }

Value Assign(Value variable, const Operand& value) { return Build("Assign", {variable, value}); }
Value AssignAdd(Value variable, const Operand& value) { return Build("AssignAdd", {variable, value}); }

}  // namespace hr
