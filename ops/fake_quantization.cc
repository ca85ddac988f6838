// Ops that round floats as quantising would, for training a model that is to be quantised. Their gradients pass
// straight through the rounding.
#include <cmath>
#include <string>

#include "ops/quantization.h"
#include "ops/shape_math.h"

namespace hr::ops {
namespace {

// Where a FakeQuant op takes its range from.
enum class Source : uint8_t { kAttrs, kScalars, kChannels };

std::string FakeQuantName(Source source) {
  return absl::StrCat("FakeQuantWithMinMax", source == Source::kAttrs ? "Args" : "Vars",
                      source == Source::kChannels ? "PerChannel" : "");
}

// The op's first inputs are `tensors` of one shape.
absl::Status FakeQuantShapes(ShapeContext& c, Source source, int tensors) {
  const int64_t bits = c.attr<int64_t>("num_bits");
  HR_REQUIRE(bits >= 2 && bits <= 16, "attr 'num_bits' is ", bits, ", but must be from 2 to 16");
  HR_REQUIRE(source != Source::kAttrs || c.attr<float>("min") < c.attr<float>("max"),
             "attr 'min' must be less than 'max'");
  if (source == Source::kChannels) HR_RETURN_IF_ERROR(c.RequireMinRank(0, 1));
  HR_ASSIGN_OR_RETURN(const Shape shape, CommonShape(c, 0, tensors));
  const Shape ranges = source == Source::kChannels ? Shape({shape.dim(-1)}) : Shape();
  for (int i = tensors; i < c.num_inputs(); ++i) HR_RETURN_IF_ERROR(RequireShape(c, i, ranges));
  for (int i = 0; i < c.num_outputs(); ++i) c.set_output(i, i == 0 ? shape : ranges);
  return absl::OkStatus();
}

Op FakeQuantOp(Source source, bool is_gradient) {
  const bool in_attrs = source == Source::kAttrs;
  const char* gradients = in_attrs
                              ? "backprops: float32"
                              : "backprops_wrt_input: float32, backprop_wrt_min: float32, backprop_wrt_max: float32";
  Op op(FakeQuantName(source) + (is_gradient ? "Gradient" : ""),
        absl::StrCat(is_gradient ? "gradients: float32, " : "", "inputs: float32",
                     in_attrs ? "" : ", min: float32, max: float32", " -> ",
                     is_gradient ? gradients : "outputs: float32"));
  if (in_attrs) op.Optional("min", -6.0f).Optional("max", 6.0f);
  return op.Optional("num_bits", int64_t{8}).Optional("narrow_range", false).ShapesRule([=](ShapeContext& c) {
    return FakeQuantShapes(c, source, is_gradient ? 2 : 1);
  });
}

// The range that was asked for, moved so that zero has a code. A range of [0, 0] has not been learnt yet.
struct Grid {
  Grid(const Composition& c, Source source) {
    const auto end = [&](const char* name, int from_back) {
      return source == Source::kAttrs ? Constant(Tensor::Scalar(c.attr<float>(name))) : c.inputs().rbegin()[from_back];
    };
    const Value min = end("min", 1), max = end("max", 0);
    const double lowest = c.attr<bool>("narrow_range") ? 1 : 0, highest = (1 << c.attr<int64_t>("num_bits")) - 1;
    unset = Both(Equal(min, 0), Equal(max, 0));
    step = Select(unset, 1, (max - min) / (highest - lowest));
    scale = Select(unset, 1, (highest - lowest) / (max - min));
    const Value zero = RoundHalfAway(Clamp(lowest - min / step, lowest, highest));
    range = {(lowest - zero) * step, Select(unset, 0, (highest - zero) * step)};
  }

  Value unset;
  Value step;
  Value scale;  // the inverse of the step
  Range range;
};

Value FakeQuantized(const Composition& c, Source source) {
  const Grid grid(c, source);
  const Value above = Clamp(c.input(0), grid.range.min, grid.range.max) - grid.range.min;
  // The two differ in the last bit, and each of TensorFlow's ops has its own.
  const Value steps = source == Source::kScalars ? above / grid.step : above * grid.scale;
  return Floor(steps - Floor(-grid.range.min * grid.scale + 0.5) + 0.5) * grid.step;
}

Value Masked(Value grad, Value mask) { return grad * Cast(mask, grad.dtype()); }

// What lies outside the range gives its gradient to that end.
Values FakeQuantGradients(const Composition& c, Source source) {
  const Grid grid(c, source);
  const Value dy = c.input(0), x = c.input(1);
  const Value low = Select(grid.unset, -HUGE_VAL, grid.range.min), high = Select(grid.unset, HUGE_VAL, grid.range.max);
  const Value inside = Masked(dy, Both(x >= low, x <= high));
  if (source == Source::kAttrs) return {inside};
  const Value axes = Iota(RankOf(x) - (source == Source::kChannels ? 1 : 0));
  return {inside, Sum(Masked(dy, x < low), axes), Sum(Masked(dy, x > high), axes)};
}

Grads ByGradientOp(const GradContext& g, const std::string& op, Attrs attrs) {
  Values inputs = g.node().inputs();
  inputs.insert(inputs.begin(), g.dy());
  const Values grads = BuildAll(op, inputs, std::move(attrs));
  return {grads.begin(), grads.end()};
}

// Registers an op and that of its gradient.
struct FakeQuant {
  explicit FakeQuant(Source source) noexcept
      : forward(FakeQuantOp(source, false).Gradient([source](const GradContext& g) {
          return ByGradientOp(g, FakeQuantName(source) + "Gradient",
                              source == Source::kAttrs
                                  ? AttrsNamed(g.node(), {"min", "max", "num_bits", "narrow_range"})
                                  : AttrsNamed(g.node(), {"num_bits", "narrow_range"}));
        }),
                [source](const Composition& c) { return Values{FakeQuantized(c, source)}; }),
        backward(FakeQuantOp(source, true), [source](const Composition& c) { return FakeQuantGradients(c, source); }) {}

  CompositeOp forward;
  CompositeOp backward;
};

const FakeQuant kFakeQuants[] = {FakeQuant(Source::kAttrs), FakeQuant(Source::kScalars), FakeQuant(Source::kChannels)};

int64_t MostBits(const Node& node) { return node.attr<bool>("signed_input") ? 61 : 62; }

absl::StatusOr<Shape> RoundTripShape(ShapeContext& c) {
  if (c.num_inputs() == 4) {
    HR_RETURN_IF_ERROR(c.RequireRank(3, 0));
  } else {
    const int64_t bits = c.attr<int64_t>("num_bits");
    HR_REQUIRE(bits > 0 && bits <= MostBits(c.node()), "attr 'num_bits' is ", bits, ", but must be from 1 to ",
               MostBits(c.node()));
  }
  if (c.num_inputs() > 1) HR_RETURN_IF_ERROR(RangesShape(c, 0, 1).status());
  return c.input(0);
}

Op RoundTrip(std::string_view name, std::string_view inputs, bool range_given = false) {
  Op op(name, absl::StrCat("input: T", inputs, " -> output: T"));
  if (!inputs.empty()) op.Optional("narrow_range", false).Optional("axis", int64_t{-1});
  if (!inputs.ends_with("int32")) op.Optional("num_bits", int64_t{8});
  return op.Type("T", kFloats)
      .Optional("signed_input", true)
      .Optional("range_given", range_given)
      .ShapeRule(RoundTripShape)
      .HalvesInFloat()
      .Gradient([](const GradContext& g) { return Grads{g.grad()}; });
}

Range RoundTripRange(const Composition& c) {
  const Value x = c.input(0);
  if (c.attr<bool>("range_given")) {
    const auto [min, max] = RangeAt(c, 1);
    return AlongAxis(c, x, {c.Requiring(min <= max, min, "'input_min' is above 'input_max'"), max});
  }
  const int64_t axis = c.attr<int64_t>("axis");
  const Value others = axis < 0 ? Iota(RankOf(x)) : Concat({Iota(axis), Build("Range", {axis + 1, RankOf(x), 1})}, 0);
  return {Build("Min", {x, others}, {{"keep_dims", true}}), Build("Max", {x, others}, {{"keep_dims", true}})};
}

// The scale is the largest at which both ends of the range have a code, and the other end moves out to match.
Values RoundTripped(const Composition& c, Value bits, bool half_up) {
  const bool is_signed = c.attr<bool>("signed_input");
  const Value count = Build("LeftShift", {1, Cast(bits, kInt64) - (is_signed ? 1 : 0)});
  const Value lowest = Cast(is_signed ? (c.attr<bool>("narrow_range") ? 1 : 0) - count : count * 0, c.output_type());
  const Value highest = Cast(count - 1, c.output_type());

  const auto [min, max] = RoundTripRange(c);
  const Value from_min = ScaleToFit(min, lowest), from_max = ScaleToFit(max, highest), by_min = from_min < from_max;
  const Value step = Select(by_min, min / lowest, max / highest);
  Value x = c.input(0);
  if (c.attr<bool>("range_given"))
    x = Clamp(x, Select(by_min, min, lowest * step), Select(by_min, highest * step, max));
  x = x * Select(by_min, from_min, from_max);
  return {(half_up ? Floor(x + 0.5) : Build("Rint", {x})) * step};
}

Values RoundTrippedByAttrs(const Composition& c) {
  return RoundTripped(c, Constant(Tensor::Scalar(c.attr<int64_t>("num_bits"))),
                      c.attr<std::string>("round_mode") == "HALF_UP");
}

Op WithRoundMode(std::string_view name) {
  return RoundTrip(name, ", input_min: T, input_max: T").Choice("round_mode", {"HALF_TO_EVEN", "HALF_UP"});
}

const RegisteredOp kQuantizeAndDequantize =
    RoundTrip("QuantizeAndDequantize", "")
        .Optional("input_min", 0.0f)
        .Optional("input_max", 0.0f)
        .Lower([](Rewrite& r) {
          return BuildAll("QuantizeAndDequantizeV2",
                          {r.input(0), r.attr<float>("input_min"), r.attr<float>("input_max")},
                          AttrsNamed(r.node(), {"signed_input", "num_bits", "range_given"}));
        });

const CompositeOp kQuantizeAndDequantizeV2(WithRoundMode("QuantizeAndDequantizeV2"), RoundTrippedByAttrs);

const CompositeOp kQuantizeAndDequantizeV3(
    RoundTrip("QuantizeAndDequantizeV3", ", input_min: T, input_max: T, num_bits: int32", true),
    [](const Composition& c) {
      const Value bits = c.input(3);
      const int64_t most = MostBits(c.node());
      return RoundTripped(
          c, c.Requiring(Both(bits > 0, bits <= most), bits, absl::StrCat("'num_bits' must be from 1 to ", most)),
          false);
    });

const CompositeOp kQuantizeAndDequantizeV4(WithRoundMode("QuantizeAndDequantizeV4").Gradient([](const GradContext& g) {
  return ByGradientOp(g, "QuantizeAndDequantizeV4Grad", AttrsNamed(g.node(), {"axis"}));
}),
                                           RoundTrippedByAttrs);

absl::Status RoundTripGradientShapes(ShapeContext& c) {
  HR_ASSIGN_OR_RETURN(const Shape shape, CommonShape(c, 0, 2));
  HR_ASSIGN_OR_RETURN(const Shape ranges, RangesShape(c, 1, 2));
  for (int i = 0; i < 3; ++i) c.set_output(i, i == 0 ? shape : ranges);
  return absl::OkStatus();
}

const CompositeOp kQuantizeAndDequantizeV4Grad(
    Op("QuantizeAndDequantizeV4Grad",
       "gradients: T, input: T, input_min: T, input_max: T -> input_backprop: T, input_min_backprop: T, "
       "input_max_backprop: T")
        .Type("T", kFloats)
        .Optional("axis", int64_t{-1})
        .ShapesRule(RoundTripGradientShapes),
    [](const Composition& c) {
      const Value x = c.input(1);
      const auto [min, max] = AlongAxis(c, x, RangeAt(c, 2));
      return Values{Masked(c.input(0), Both(x >= min, x <= max)), ZerosLike(c.input(2)), ZerosLike(c.input(3))};
    });

}  // namespace
}  // namespace hr::ops
