// Layers that take quantised tensors with their ranges, and give one with its range.
#include <string>

#include "ops/quantization.h"
#include "ops/shape_math.h"
#include "ops/window.h"

namespace hr::ops {
namespace {

using Rule = std::function<absl::Status(ShapeContext&)>;

// `rule` gives the shape of the tensor. The inputs from `first_range` on are ranges.
Op Layer(std::string_view name, std::string_view signature, int first_range, Rule rule) {
  Op op(name, signature);
  for (AttrRecord& attr : OpRecord::Of(op).attrs) attr.allowed = kQuantized;
  return op.NoGradient().ShapesRule([first_range, rule = std::move(rule)](ShapeContext& c) -> absl::Status {
    HR_RETURN_IF_ERROR(rule(c));
    c.set_output(1, {});
    c.set_output(2, {});
    return RequireScalars(c, first_range);
  });
}

Rule Like(std::string_view op) {
  return [op](ShapeContext& c) { return ApplyRuleOf(op, c); };
}

absl::Status BroadcastOperands(ShapeContext& c) {
  const std::optional<Shape> shape = Broadcast(c.input(0), c.input(1));
  HR_REQUIRE(shape, "shapes ", c.input(0), " and ", c.input(1), " cannot be broadcast together");
  c.set_output(0, *shape);
  return absl::OkStatus();
}

// For the layers of two operands.
Range RangeOf(const Composition& c, int operand) { return RangeAt(c, 2 + 2 * operand); }

// Multiplies the operands' distances from their codes for zero. Doubles hold the sums of such products exactly.
Values Multiplied(const Composition& c, const std::string& op, const Attrs& attrs = {}) {
  Values factors, steps;
  for (int i = 0; i < 2; ++i) {
    const DType dtype = c.input(i).dtype();
    Range range = RangeOf(c, i);
    if (op != "Conv2D") range.min = c.Requiring(range.min < range.max, range.min, "a range must end above its start");
    factors.push_back(Cast(c.input(i), kDouble) - CodeOfFloat(0, range, dtype));
    steps.push_back((range.max - range.min) / Codes(dtype).steps);
  }
  const Codes codes(kQint32);
  const Value step = steps[0] * steps[1];
  return {Cast(Build(op, factors, attrs), kQint32), step * codes.lowest, step * codes.highest};
}

const CompositeOp kConv2D(
    Layer("QuantizedConv2D",
          "input: Tinput, filter: Tfilter, min_input: float32, max_input: float32, min_filter: float32, "
          "max_filter: float32 -> output: out_type, min_output: float32, max_output: float32",
          2, Like("Conv2D"))
        .Type("out_type", {kQint32}, kQint32)
        .Optional("dilations", Ints(4, 1))
        .With([](Op& op) { DeclareWindow(op, 0); }),
    [](const Composition& c) { return Multiplied(c, "Conv2D", WindowAttrs(c.node())); });

const CompositeOp kMatMul(Layer("QuantizedMatMul",
                                "a: T1, b: T2, min_a: float32, max_a: float32, min_b: float32, max_b: float32 -> "
                                "out: Toutput, min_out: float32, max_out: float32",
                                2, Like("MatMul"))
                              .Type("Toutput", {kQint32}, kQint32)
                              .Type("Tactivation", kQuantized, kQuint8)
                              .Optional("transpose_a", false)
                              .Optional("transpose_b", false),
                          [](const Composition& c) {
                            return Multiplied(c, "MatMul", AttrsNamed(c.node(), {"transpose_a", "transpose_b"}));
                          });

Op Binary(std::string_view name) {
  return Layer(name,
               "x: T1, y: T2, min_x: float32, max_x: float32, min_y: float32, max_y: float32 -> z: Toutput, "
               "min_z: float32, max_z: float32",
               2, BroadcastOperands)
      .Type("Toutput", {kQint32}, kQint32);
}

const CompositeOp kMul(Binary("QuantizedMul"), [](const Composition& c) { return Multiplied(c, "Mul"); });

// A range around zero that is `room` times as wide as the operands need.
Range RangeOfSum(const Composition& c, double room) {
  const Range x = RangeOf(c, 0), y = RangeOf(c, 1);
  const Value reach = Maximum(Abs(Minimum(x.min, y.min)), Abs(Maximum(x.max, y.max))) * room;
  return {-reach, reach};
}

// An operand's codes become those of the sum by a whole number of steps for each step of its own. Only the first
// operand that has a single element is converted exactly.
const CompositeOp kAdd(Binary("QuantizedAdd"), [](const Composition& c) {
  const Range range = RangeOfSum(c, 1 << 14);
  const auto is_single = [&](int i) { return Equal(CountOf(c.input(i)), 1); };
  const auto term = [&](int i, Value exact) {
    const auto recoded = [&](const Operand& code) {
      return CodeOfFloat(FloatOfCode(code, RangeOf(c, i), c.input(i).dtype()), range, kQint32);
    };
    const Value start = recoded(Select(exact, Sum(Cast(Between(Flat(c.input(i)), 0, 1), kFloat), 0), 0));
    return Plain(Saturate(start + Cast(c.input(i), kDouble) * Select(exact, 0, recoded(1) - start), kQint32));
  };
  const Value sum = term(0, is_single(0)) + term(1, Both(is_single(1), Not(is_single(0))));
  return Values{Cast(sum, kQint32), range.min, range.max};
});

absl::Status BiasedShape(ShapeContext& c) {
  HR_RETURN_IF_ERROR(c.RequireMinRank(0, 2));
  c.set_output(0, c.input(0));
  return RequireShape(c, 1, {c.input(0).dim(-1)});
}

const CompositeOp kBiasAdd(
    Layer("QuantizedBiasAdd",
          "input: T1, bias: T2, min_input: float32, max_input: float32, min_bias: float32, max_bias: float32 -> "
          "output: out_type, min_out: float32, max_out: float32",
          2, BiasedShape)
        .Type("out_type", {kQint32}),
    [](const Composition& c) {
      const Range range = RangeOfSum(c, 1 << 17);
      const auto term = [&](int i) { return Plain(ToCodes(ToFloats(c.input(i), RangeOf(c, i)), range, kQint32)); };
      const Value zero = Plain(Saturate(CodeOfFloat(0, range, kQint32), kQint32));
      return Values{Cast(term(0) + (term(1) + zero), kQint32), range.min, range.max};
    });

// For the layers of one operand whose result has the same type and range.
Values InSameRange(const Composition& c, Value codes) {
  return {Cast(codes, c.output_type()), c.inputs().rbegin()[1], c.inputs().back()};
}

Op Activation(std::string_view name) {
  return Layer(name,
               "features: Tinput, min_features: float32, max_features: float32 -> activations: out_type, "
               "min_activations: float32, max_activations: float32",
               1,
               [](ShapeContext& c) {
                 HR_REQUIRE(c.attr<DType>("out_type") == c.input_type(0),
                            "attr 'out_type' must be that of the features, ", c.input_type(0));
                 c.set_output(0, c.input(0));
                 return absl::OkStatus();
               })
      .Type("out_type", kQuantized, kQuint8);
}

Value Threshold(const Composition& c, double number) {
  return Plain(Saturate(CodeOfFloat(number, RangeAt(c, 1), c.output_type()), c.output_type()));
}

const CompositeOp kRelu(Activation("QuantizedRelu"), [](const Composition& c) {
  return InSameRange(c, Maximum(Plain(c.input(0)), Threshold(c, 0)));
});

const CompositeOp kRelu6(Activation("QuantizedRelu6"), [](const Composition& c) {
  return InSameRange(c, Minimum(Maximum(Plain(c.input(0)), Threshold(c, 0)), Threshold(c, 6)));
});

Op Pool(std::string_view name) {
  return Layer(
             name,
             "input: T, min_input: float32, max_input: float32 -> output: T, min_output: float32, max_output: float32",
             1, Like("MaxPool"))
      .Required<Ints>("ksize")
      .With([](Op& op) { DeclareWindow(op, 0); });
}

const CompositeOp kMaxPool(Pool("QuantizedMaxPool"), [](const Composition& c) {
  return InSameRange(c, Build("MaxPool", {Plain(c.input(0))}, WindowAttrs(c.node())));
});

// The mean is rounded towards zero. One that is a whole number must not be lost to a rounding error just below it.
const CompositeOp kAvgPool(Pool("QuantizedAvgPool"), [](const Composition& c) {
  return InSameRange(c, Build("AvgPool", {Cast(c.input(0), kDouble)}, WindowAttrs(c.node())) * (1 + 0x1p-48));
});

const CompositeOp kReshape(Layer("QuantizedReshape",
                                 "tensor: T, shape: Tshape, input_min: float32, input_max: float32 -> output: T, "
                                 "output_min: float32, output_max: float32",
                                 2, Like("Reshape"))
                               .Type("Tshape", kIndexTypes, kInt32)
                               .DecidedBy({"shape"}),
                           [](const Composition& c) { return InSameRange(c, Reshape(c.input(0), c.input(1))); });

// The two neighbours of each place of the result along one axis, and how far it lies towards the second, in `unit`s.
struct Neighbours {
  Value low;
  Value high;
  Value weight;
};

Neighbours NeighboursAlong(const Composition& c, Value codes, Value size, int axis, double unit) {
  const Value from = At(ShapeOf(codes), axis), to = At(size, axis - 1);
  const Operand ends = c.attr<bool>("align_corners") ? Operand(Cast(to > 1, kInt32)) : 0;
  const double half = c.attr<bool>("half_pixel_centers") ? 0.5 : 0;
  const Value place = (Cast(Iota(to), kFloat) + half) * (Cast(from - ends, kFloat) / Cast(to - ends, kFloat)) - half;
  const auto pick = [&](Value at) { return Gather(codes, Clamp(Cast(at, kInt32), 0, from - 1), axis); };
  const Value weight = Cast((place - Floor(place)) * unit, kInt64);
  return {pick(Floor(place)), pick(Build("Ceil", {place})), Reshape(weight, axis == 1 ? Ints{-1, 1, 1} : Ints{-1, 1})};
}

// In fixed point, with as many bits for the fraction as TensorFlow uses. Unless the size stays, it reads each
// code through a float.
Value Resized(const Composition& c) {
  const Value images = c.input(0);
  if (images.dtype() == kFloat) {
    return Build("ResizeBilinear", {images, c.input(1)}, AttrsNamed(c.node(), {"align_corners", "half_pixel_centers"}));
  }
  const double one = images.dtype() == kQuint8 ? 1 << 7 : 1 << 30;
  const Value size = c.Requiring(c.input(1) > 0, c.input(1), "'size' must be positive");
  const Value same = Build("All", {Equal(Between(ShapeOf(images), 1, 3), size), 0});
  const Value codes = Select(same, Cast(images, kInt64), Cast(Cast(images, kFloat), kInt64));
  const Neighbours x = NeighboursAlong(c, codes, size, 2, one);
  const Neighbours y = NeighboursAlong(c, x.low * one + (x.high - x.low) * x.weight, size, 1, one);
  return (y.low + (y.high - y.low) / one * y.weight + Cast(Not(same), kInt64) * (one / 2)) / one;
}

const CompositeOp kResizeBilinear(Layer("QuantizedResizeBilinear",
                                        "images: T, size: int32, min: float32, max: float32 -> resized_images: T, "
                                        "out_min: float32, out_max: float32",
                                        2, Like("ResizeBilinear"))
                                      .Type("T", {kQuint8, kQint32, kFloat})
                                      .Optional("align_corners", false)
                                      .Optional("half_pixel_centers", false)
                                      .DecidedBy({"size"}),
                                  [](const Composition& c) { return InSameRange(c, Resized(c)); });

absl::Status InstanceNormShape(ShapeContext& c) {
  HR_REQUIRE(!c.attr<bool>("output_range_given") || c.attr<float>("given_y_min") < c.attr<float>("given_y_max"),
             "attr 'given_y_min' must be less than 'given_y_max'");
  HR_ASSIGN_OR_RETURN(const Shape shape, c.WithRank(0, 4));
  c.set_output(0, shape);
  return absl::OkStatus();
}

Values InstanceNormalized(const Composition& c) {
  const auto [min, max] = RangeAt(c, 1);
  const Value step =
      (max - c.Requiring(min < max, min, "'x_min' must be less than 'x_max'")) / Codes(c.output_type()).steps;
  const Value codes = Cast(c.input(0), kFloat), centred = step * (codes - Mean(codes, {1, 2}, true));
  const Value y = centred * Rsqrt(Mean(Square(centred), {1, 2}, true) + c.attr<float>("variance_epsilon"));
  const auto end = [&](const char* given, const char* op) {
    return c.attr<bool>("output_range_given") ? Constant(Tensor::Scalar(c.attr<float>(given)))
                                              : Build(op, {Flat(y), 0});
  };
  Range range = {end("given_y_min", "Min"), end("given_y_max", "Max")};
  const float least = c.attr<float>("min_separation");
  range.max = Select(range.max - range.min < least, range.min + least, range.max);
  return {ToCodes(y, range, c.output_type()), range.min, range.max};
}

const CompositeOp kInstanceNorm(Layer("QuantizedInstanceNorm",
                                      "x: T, x_min: float32, x_max: float32 -> y: T, y_min: float32, y_max: float32", 1,
                                      InstanceNormShape)
                                    .Optional("output_range_given", false)
                                    .Optional("given_y_min", 0.0f)
                                    .Optional("given_y_max", 0.0f)
                                    .Optional("variance_epsilon", 1e-5f)
                                    .Optional("min_separation", 1e-3f),
                                InstanceNormalized);

}  // namespace
}  // namespace hr::ops
