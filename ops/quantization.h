// The arithmetic of quantised graphs, for their lowerings.
//
// A quantised tensor holds integer codes, and comes with the range of floats that its type's codes span. A result that
// falls beside a boundary between two codes must fall on the same side as TensorFlow's, or the graph's later layers
// drift apart. So each formula here rounds where TensorFlow's does, in float or in double, and none can stand in for
// another that looks equivalent.
#pragma once

#include "core/quantized.h"
#include "ops/composite.h"

namespace hr::ops {

struct Range {
  Value min;
  Value max;
};

// Two neighbouring inputs.
inline Range RangeAt(const Composition& c, int input) { return {c.input(input), c.input(input + 1)}; }

// The codes of a quantised type.
struct Codes {
  explicit Codes(DType dtype);

  double lowest;
  double highest;
  double steps;  // from the one to the other
};

// The codes as ordinary integers, which any op takes.
inline Value Plain(Value codes) { return Cast(codes, PlainType(codes.dtype())); }

Value Floor(Value x);
Value RoundHalfAway(Value x);
Value Clamp(Value x, const Operand& low, const Operand& high);
// A whole number as a code of `dtype`: the nearest that there is.
Value Saturate(Value x, DType dtype);

// The mode MIN_FIRST, in which zero has a code of its own. These work in float, and are for whole tensors.
Value ToFloats(Value codes, Range range);
Value ToCodes(Value floats, Range range, DType dtype);

// The same in double, for single numbers. A code comes as a float and goes as a double, which may lie outside those of
// `dtype`.
Value FloatOfCode(const Operand& code, Range range, DType dtype);
Value CodeOfFloat(const Operand& number, Range range, DType dtype);

// The smallest scale at which a range fits between two codes, on either side of zero. It is huge if there is no such
// side.
Value ScaleToFit(Value limit, const Operand& code);

// For the ops whose attr `axis` says that each slice along that axis has its own range, in two inputs from `first` on.
// Returns the shape of those.
absl::StatusOr<Shape> RangesShape(const ShapeContext& c, int tensor, int first);
// Makes such ranges broadcast against the tensor.
Range AlongAxis(const Composition& c, Value tensor, Range range);

}  // namespace hr::ops
