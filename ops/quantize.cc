// From floats to codes and back, and from the codes of one range to those of another.
#include <string>

#include "ops/quantization.h"
#include "ops/shape_math.h"

namespace hr::ops {
namespace {

Op Conversion(std::string_view name, std::string_view signature) {
  return Op(name, signature)
      .Type("T", kQuantized)
      .Choice("mode", {"MIN_COMBINED", "MIN_FIRST", "SCALED"})
      .Optional("narrow_range", false)
      .Optional("axis", int64_t{-1})
      .NoGradient();
}

double LowestInUse(const Composition& c, Codes codes) { return codes.lowest + (c.attr<bool>("narrow_range") ? 1 : 0); }

absl::Status QuantizeShapes(ShapeContext& c) {
  HR_REQUIRE(c.attr<std::string>("round_mode") != "HALF_TO_EVEN" || c.attr<std::string>("mode") == "SCALED",
             "round_mode HALF_TO_EVEN is only for the mode SCALED");
  HR_ASSIGN_OR_RETURN(const Shape ranges, RangesShape(c, 0, 1));
  for (int i = 0; i < 3; ++i) c.set_output(i, i == 0 ? c.input(0) : ranges);
  return absl::OkStatus();
}

// The range that is asked for, made to hold zero and to be of some width.
Range Usable(const Composition& c, Range asked) {
  const Value min = Minimum(c.Requiring(Not(asked.max < asked.min), asked.min, "'max_range' is below 'min_range'"), 0);
  const Value least = Maximum(Maximum(Abs(asked.min), Abs(asked.max)), 1) * c.attr<float>("ensure_minimum_range");
  return {min, Maximum(Maximum(asked.max, min + least), 0)};
}

Values QuantizeScaled(const Composition& c, Range range) {
  const Codes codes(c.output_type());
  const double lowest = LowestInUse(c, codes);
  const Value scale = Minimum(ScaleToFit(range.min, lowest), ScaleToFit(range.max, codes.highest));
  range = {lowest / scale, codes.highest / scale};
  const Range spread = AlongAxis(c, c.input(0), range);
  const Value scaled = Clamp(c.input(0), spread.min, spread.max) * AlongAxis(c, c.input(0), {scale, scale}).min;
  const bool to_even = c.attr<std::string>("round_mode") == "HALF_TO_EVEN";
  return {Saturate(to_even ? Build("Rint", {scaled}) : RoundHalfAway(scaled), c.output_type()), range.min, range.max};
}

Value QuantizeCombined(Value x, Range range, DType dtype) {
  const Codes codes(dtype);
  const Value scale = Cast(codes.steps / Cast(range.max - range.min, kDouble), kFloat);
  const Value scaled = (Clamp(x, range.min, range.max) - range.min) * scale;
  return Saturate(codes.lowest < 0 ? RoundHalfAway(scaled + codes.lowest) : scaled + 0.5, dtype);
}

const CompositeOp kQuantizeV2(
    Conversion("QuantizeV2",
               "input: float32, min_range: float32, max_range: float32 -> output: T, output_min: float32, "
               "output_max: float32")
        .Choice("round_mode", {"HALF_AWAY_FROM_ZERO", "HALF_TO_EVEN"})
        .Optional("ensure_minimum_range", 0.01f)
        .ShapesRule(QuantizeShapes),
    [](const Composition& c) -> Values {
      const Range range = Usable(c, RangeAt(c, 1));
      const auto& mode = c.attr<std::string>("mode");
      if (mode == "SCALED") return QuantizeScaled(c, range);
      const auto quantize = mode == "MIN_FIRST" ? ToCodes : QuantizeCombined;
      return {quantize(c.input(0), AlongAxis(c, c.input(0), range), c.output_type()), range.min, range.max};
    });

Value Dequantized(const Composition& c) {
  const Value x = c.input(0);
  const Range range = AlongAxis(c, x, RangeAt(c, 1));
  const Codes codes(x.dtype());
  const auto& mode = c.attr<std::string>("mode");
  if (mode == "MIN_FIRST") return ToFloats(x, range);
  if (mode == "MIN_COMBINED")
    return (Cast(x, kFloat) - codes.lowest) * ((range.max - range.min) / codes.steps) + range.min;
  const Value step = range.max / codes.highest;
  return Cast(x, kFloat) * (codes.lowest < 0 ? Maximum(range.min / LowestInUse(c, codes), step) : step);
}

const CompositeOp kDequantize(Conversion("Dequantize",
                                         "input: T, min_range: float32, max_range: float32 -> output: dtype")
                                  .Type("dtype", {kBfloat16, kFloat}, kFloat)
                                  .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
                                    HR_RETURN_IF_ERROR(RangesShape(c, 0, 1).status());
                                    return c.input(0);
                                  }),
                              [](const Composition& c) { return Values{Cast(Dequantized(c), c.output_type())}; });

// From qint32 to quint8, TensorFlow works in fixed point, with 16 bits for the fraction.
Value ToBytes(Value x, Range from, Range to) {
  constexpr double kOne = 1 << 16;
  const Value width = Cast(to.max - to.min, kDouble);
  const auto per_width = [&](const Operand& amount) { return Select(Equal(width, 0), 0, amount / width); };
  const Value scale = Cast(per_width(255 * kOne * Cast(from.max - from.min, kDouble)), kInt64);
  const Value middle = Cast((from.min + from.max) / 2 * Cast(per_width(255), kFloat) * kOne, kInt64);
  const Value start = Cast(RoundHalfAway(per_width(Cast(to.min, kDouble) * 255 * kOne)), kInt64);
  const Value fixed = Build("RightShift", {Cast(x, kInt64) * scale, 32}) + (middle - start + kOne / 2);
  return Saturate(Build("RightShift", {fixed, 16}), kQuint8);
}

Values Requantized(const Composition& c, Range to) {
  const Value x = c.input(0);
  const bool to_bytes = x.dtype() == kQint32 && c.output_type() == kQuint8;
  return {to_bytes ? ToBytes(x, RangeAt(c, 1), to) : ToCodes(ToFloats(x, RangeAt(c, 1)), to, c.output_type()), to.min,
          to.max};
}

// The range of the floats that a tensor really holds, with zero if they are all above it.
Range RangeInUse(const Composition& c) {
  const Value codes = Flat(Cast(c.input(0), kInt32));
  const auto extreme = [&](const char* op) {
    return FloatOfCode(Cast(Build(op, {codes, 0}), kFloat), RangeAt(c, 1), c.input(0).dtype());
  };
  return {Minimum(extreme("Min"), 0), extreme("Max")};
}

// Its outputs end in a range.
Op Reranging(std::string_view name, std::string_view inputs, bool gives_tensor) {
  Op op(name, absl::StrCat("input: Tinput, input_min: float32, input_max: float32", inputs, " -> ",
                           gives_tensor ? "output: out_type, " : "", "output_min: float32, output_max: float32"));
  if (gives_tensor) op.Type("out_type", kQuantized);
  return op.Type("Tinput", kQuantized).NoGradient().ShapesRule([gives_tensor](ShapeContext& c) {
    for (int i = 0; i < c.num_outputs(); ++i) c.set_output(i, i == 0 && gives_tensor ? c.input(0) : Shape());
    return RequireScalars(c, 1);
  });
}

const CompositeOp kRequantize(Reranging("Requantize", ", requested_output_min: float32, requested_output_max: float32",
                                        true),
                              [](const Composition& c) {
                                const auto [min, max] = RangeAt(c, 3);
                                const Value checked = c.Requiring(
                                    Both(min <= 0, min <= max), Stack({min, max}),
                                    "'requested_output_min' must be at most 0, and at most 'requested_output_max'");
                                return Requantized(c, {At(checked, 0), At(checked, 1)});
                              });

const CompositeOp kRequantizationRange(Reranging("RequantizationRange", "", false), [](const Composition& c) {
  const Range range = RangeInUse(c);
  return Values{range.min, range.max};
});

const CompositeOp kQuantizeDownAndShrinkRange(Reranging("QuantizeDownAndShrinkRange", "", true),
                                              [](const Composition& c) { return Requantized(c, RangeInUse(c)); });

absl::Status ConcatShapes(ShapeContext& c) {
  const int count = c.num_inputs() / 3;
  HR_REQUIRE(count >= 2, "there must be two tensors or more");
  HR_RETURN_IF_ERROR(c.RequireRank(0, 0));
  HR_ASSIGN_OR_RETURN(const std::optional<int> axis, AxisInput(c, 0, c.input(1).rank()));
  Shape shape = Shape::OfRank(c.input(1).rank());
  Dim length = 0;
  for (int i = 1; axis && i <= count; ++i) {
    HR_ASSIGN_OR_RETURN(Shape part, c.WithRank(i, shape.rank()));
    length = length + part.dim(*axis);
    const std::optional<Shape> merged = Merge(shape, part.Set(*axis, Dim()));
    HR_REQUIRE(merged, "shapes ", c.input(1), " and ", c.input(i), " cannot be joined along axis ", *axis);
    shape = *merged;
  }
  for (int i = 0; i < 3; ++i) c.set_output(i, i > 0 ? Shape() : axis ? shape.Set(*axis, length) : shape);
  return RequireScalars(c, count + 1);
}

// The parts are brought into one range that holds them all, and zero. For a signed type, zero is its middle.
Values Concatenated(const Composition& c) {
  const int count = static_cast<int>(c.inputs().size() / 3);
  const auto range_of = [&](int i) { return Range{c.input(count + i), c.input(2 * count + i)}; };
  Range all = {Minimum(range_of(1).min, 0), range_of(1).max};
  for (int i = 2; i <= count; ++i) all = {Minimum(all.min, range_of(i).min), Maximum(all.max, range_of(i).max)};
  if (Codes(c.output_type()).lowest < 0) {
    all.max = Maximum(Abs(all.min), Abs(all.max));
    all.min = -all.max;
  }
  Values parts(count);
  for (int i = 1; i <= count; ++i) {
    const Range own = range_of(i);
    parts[i - 1] = Select(Both(Equal(own.min, all.min), Equal(own.max, all.max)), Plain(c.input(i)),
                          Plain(ToCodes(ToFloats(c.input(i), own), all, c.output_type())));
  }
  return {Cast(Concat(parts, c.input(0)), c.output_type()), all.min, all.max};
}

const CompositeOp kConcat(Op("QuantizedConcat",
                             "concat_dim: int32, values: N * T, input_mins: N * float32, input_maxes: N * float32 -> "
                             "output: T, output_min: float32, output_max: float32")
                              .Type("T", kQuantized)
                              .DecidedBy({"concat_dim"})
                              .ShapesRule(ConcatShapes)
                              .NoGradient(),
                          Concatenated);

}  // namespace
}  // namespace hr::ops
