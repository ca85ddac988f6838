#include "ops/quantization.h"

#include <cmath>
#include <limits>

#include "ops/shape_math.h"

namespace hr::ops {
namespace {

Value Wide(const Operand& x) {
  return x.value() != nullptr ? Cast(*x.value(), kDouble) : Constant(Convert(*x.tensor(), kDouble).value());
}

Value IsPoint(Range range) { return Equal(range.min, range.max); }

// The range, stretched by one step.
Value Span(Range range, Codes codes) { return Wide(range.max - range.min) * ((codes.steps + 1) / codes.steps); }

}  // namespace

Codes::Codes(DType dtype) : steps(std::ldexp(1, 8 * SizeOf(dtype)) - 1) {
  lowest = dtype == kQuint8 || dtype == kQuint16 ? 0 : -(steps + 1) / 2;
  highest = lowest + steps;
}

Value Floor(Value x) { return Build("Floor", {x}); }

Value RoundHalfAway(Value x) {
  const Value size = Abs(x), whole = Floor(size);
  return Sign(x) * Select(size - whole >= 0.5, whole + 1, whole);
}

Value Clamp(Value x, const Operand& low, const Operand& high) { return Maximum(Minimum(x, high), low); }

Value Saturate(Value x, DType dtype) {
  const Codes codes(dtype);
  const bool rounds_up = dtype == kQint32 && x.dtype() == kFloat;
  return Cast(Clamp(x, codes.lowest, rounds_up ? std::nextafter(0x1p31f, 0.0f) : codes.highest), dtype);
}

Value ToFloats(Value codes, Range range) {
  const Codes all(codes.dtype());
  const Value step = Cast(Wide(range.max - range.min) / all.steps, kFloat);
  const Value start = Select(IsPoint(range), range.min, RoundHalfAway(range.min / step) * step);
  return (start - step * all.lowest) + Cast(codes, kFloat) * step;
}

Value ToCodes(Value floats, Range range, DType dtype) {
  const Codes codes(dtype);
  const Value scale = Select(IsPoint(range), 0, Cast(codes.steps / Wide(range.max - range.min), kFloat));
  return Saturate(RoundHalfAway(floats * scale) - (RoundHalfAway(range.min * scale) - codes.lowest), dtype);
}

Value FloatOfCode(const Operand& code, Range range, DType dtype) {
  const Codes codes(dtype);
  const Value step = Span(range, codes) / (codes.steps + 1), narrow = Cast(step, kFloat);
  const Value start = Wide(RoundHalfAway(range.min / narrow) * narrow);
  return Select(IsPoint(range), range.min, Cast(start + (Wide(code) - codes.lowest) * step, kFloat));
}

Value CodeOfFloat(const Operand& number, Range range, DType dtype) {
  const Codes codes(dtype);
  const Value scale = (codes.steps + 1) / Span(range, codes);
  return Select(IsPoint(range), 0, RoundHalfAway(Wide(number) * scale) - RoundHalfAway(Wide(range.min) * scale)) +
         codes.lowest;
}

Value ScaleToFit(Value limit, const Operand& code) {
  const double huge = limit.dtype() == kFloat ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max();
  return Select(code * limit > 0, code / limit, huge);
}

absl::StatusOr<Shape> RangesShape(const ShapeContext& c, int tensor, int first) {
  const int64_t axis = c.attr<int64_t>("axis");
  const Shape& shape = c.input(tensor);
  HR_REQUIRE(axis >= -1 && axis < (shape.has_rank() ? shape.rank() : Shape::kMaxRank), "attr 'axis' is ", axis,
             ", but must be -1 or an axis of shape ", shape);
  Shape ranges = axis < 0 ? Shape() : Shape({shape.dim(static_cast<int>(axis))});
  HR_RETURN_IF_ERROR(RequireShape(c, first, ranges));
  HR_RETURN_IF_ERROR(RequireShape(c, first + 1, ranges));
  return ranges;
}

Range AlongAxis(const Composition& c, Value tensor, Range range) {
  const int64_t axis = c.attr<int64_t>("axis");
  if (axis < 0) return range;
  const Value shape = Concat({Ints{-1}, Build("Fill", {Stack({RankOf(tensor) - (axis + 1)}), 1})}, 0);
  return {Reshape(range.min, shape), Reshape(range.max, shape)};
}

}  // namespace hr::ops
