#include "ops/calculus.h"

#include "graph/editor.h"

namespace hr::ops {
namespace {

Value Part(std::string op, Value z) {
  return Build(std::move(op), {z}, {{"Tout", z.dtype() == kComplex64 ? kFloat : kDouble}});
}

}  // namespace

bool Absorbs(const Shape& shape, const Shape& other) {
  if (!other.has_rank() || other.rank() > std::max(shape.rank(), 0)) return false;
  for (int axis = -other.rank(); axis < 0; ++axis) {
    if (other[axis] != 1 && shape.dim(axis).CouldBe(1)) return false;
  }
  return true;
}

Value BackToInput(const GradContext& g, int input, Value grad) {
  for (int other = 0; other < g.num_inputs(); ++other) {
    const bool harmless = g.input(other) == g.input(input) || Absorbs(g.input(input).shape(), g.input(other).shape());
    if (!harmless) return Unbroadcast(grad, g.input(input));
  }
  return grad;
}

std::optional<Ints> StaticInts(Value x) {
  const TensorInfo& info = InfoOf(x);
  return info.has_value() ? std::optional(ToInts(info.value)) : std::nullopt;
}

Value CountOf(Value x) {
  if (x.shape().known()) return Constant(Tensor::Scalar(x.shape().num_elements()));
  return Build("Prod", {Cast(ShapeOf(x), kInt64), 0});
}

Value RealPart(Value z) { return Part("Real", z); }
Value ImaginaryPart(Value z) { return Part("Imag", z); }

}  // namespace hr::ops
