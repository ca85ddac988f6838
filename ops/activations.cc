// Biases and activations.
#include "graph/editor.h"
#include "ops/common.h"
#include "ops/gpu/primitives.h"

namespace hr::ops {
namespace {

absl::StatusOr<Shape> BiasAddShape(ShapeContext& c, int channel_axis) {
  HR_RETURN_IF_ERROR(c.RequireMinRank(0, 2));
  HR_ASSIGN_OR_RETURN(const Shape bias, c.WithRank(1, 1));
  const Dim channels = c.input(0).dim(channel_axis);
  HR_REQUIRE(channels.CouldBe(bias.dim(0)), "a bias of shape ", bias, " does not fit the ", channels,
             " channels of an input of shape ", c.input(0));
  return Shape(c.input(0)).Set(channel_axis, channels.Or(bias.dim(0)));
}

int BiasAxis(const Node& node) { return HasChannelsFirst(node) ? 1 : -1; }

const RegisteredOp kBiasAdd =
    Op("BiasAdd", "value: T, bias: T -> output: T")
        .Type("T", kNumbers)
        .Choice("data_format", {"NHWC", "NCHW"})
        .ShapeRule([](ShapeContext& c) { return BiasAddShape(c, BiasAxis(c.node())); })
        .With(TransposesChannelsFirst)
        .Pointwise([](Expr x, Expr bias) { return x + bias; })
        .Gradient([](const GradContext& g) {
          return Grads{g.dy(), Build("BiasAddGrad", {g.dy()}, {{"data_format", g.attr<std::string>("data_format")}})};
        });

const RegisteredOp kBiasAddV1 = Op("BiasAddV1", "value: T, bias: T -> output: T")
                                    .Type("T", kNumbers)
                                    .ShapeRule([](ShapeContext& c) { return BiasAddShape(c, -1); })
                                    .Lower([](Rewrite& r) { return Values{r.Add("BiasAdd", r.node().inputs())}; });

const RegisteredOp kBiasAddGrad =
    Op("BiasAddGrad", "out_backprop: T -> output: T")
        .Type("T", kNumbers)
        .Choice("data_format", {"NHWC", "NCHW"})
        .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
          HR_RETURN_IF_ERROR(c.RequireMinRank(0, 2));
          return Shape({c.input(0).dim(BiasAxis(c.node()))});
        })
        .HalvesInFloat()
        .With(RunsOnGpuFor(gpu::kNumberTypes))
        .Cpu([](PrepareContext& c) {
          std::vector<bool> reduced(c.input(0).rank(), true);
          reduced[HasChannelsFirst(c.node()) ? 1 : reduced.size() - 1] = false;
          return gpu::PrepareAnyReduction(c, cpu::Reduction::kSum, reduced, /*mean=*/false);
        })
        .Gradient([](const GradContext& g) {
          const Attrs format = {{"data_format", g.attr<std::string>("data_format")}};
          return Grads{Build("BiasAdd", {ZerosLike(g.input(0)), g.dy()}, format)};
        });

// What an activation's slope is computed from. If that is its result, its argument need not be kept, or even stored.
enum class SlopeFrom : uint8_t { kFeatures, kActivations };

Op Activation(const std::string& name, DTypeSet types, SlopeFrom from) {
  return Op(name, "features: T -> activations: T").Type("T", types).Gradient([=](const GradContext& g) {
    Attrs attrs;
    if (name == "LeakyRelu") attrs["alpha"] = g.attr<float>("alpha");
    return Grads{Build(name + "Grad", {g.dy(), from == SlopeFrom::kFeatures ? g.input(0) : g.output()}, attrs)};
  });
}

constexpr double kSeluScale = 1.0507009873554805;
constexpr double kSeluAlpha = 1.6732632423543772;

const RegisteredOp kActivations[] = {
    Activation("Relu", kReals, SlopeFrom::kActivations).Pointwise([](Expr x) { return Max(x, 0); }),
    Activation("Relu6", kReals, SlopeFrom::kActivations).Pointwise([](Expr x) { return Min(Max(x, 0), 6); }),
    Activation("Elu", kFloats, SlopeFrom::kActivations).Pointwise([](Expr x) { return Max(x, 0) + Expm1(Min(x, 0)); }),
    Activation("Selu", kFloats, SlopeFrom::kActivations).Pointwise([](Expr x) {
      return kSeluScale * Max(x, 0) + kSeluScale * kSeluAlpha * Expm1(Min(x, 0));
    }),
    Activation("Softplus", kFloats, SlopeFrom::kFeatures).Pointwise([](Expr x) {
      return Max(x, 0) + Log1p(Exp(-Abs(x)));
    }),
    Activation("Softsign", kFloats, SlopeFrom::kFeatures).Pointwise([](Expr x) { return x / (Abs(x) + 1); }),
    Activation("LeakyRelu", kFloats, SlopeFrom::kFeatures)
        .Optional("alpha", 0.2f)
        .Pointwise([](const Node& node, absl::Span<const Expr> x) {
          const float alpha = node.attr<float>("alpha");
          return alpha > 0 && alpha <= 1 ? Max(x[0], x[0] * alpha) : Select(x[0] > 0, x[0], x[0] * alpha);
        }),
};

// An op that gives `gradients * slope(x)`. `bend(weight, x)` builds `weight` times the derivative of that slope.
Op Slope(std::string_view name, std::string_view x, DTypeSet types, Value (*bend)(Value weight, Value x)) {
  return Op(name, absl::StrCat("gradients: T, ", x, ": T -> backprops: T"))
      .Type("T", types)
      .ShapeRule([](ShapeContext& c) { return CommonShape(c, 0, 2); })
      .Gradient([bend](const GradContext& g) {
        return Grads{Build(g.node().op_name(), {g.dy(), g.input(1)}, AttrsOf(g.node())),
                     bend(g.dy() * g.input(0), g.input(1))};
      });
}

Value Straight(Value, Value x) { return ZerosLike(x); }
Value ExponentialBelowZero(Value weight, Value y) { return Select(y < 0, weight, 0); }
Value SoftplusBend(Value weight, Value x) { return weight * Sigmoid(x) * Sigmoid(-x); }
Value SoftsignBend(Value weight, Value x) { return weight * Sign(x) * -2 / Pow(Abs(x) + 1, 3); }

// Behind a pool, only the maxima get a gradient, so it is enough to mask theirs.
Values MaskBeforeUnpooling(Rewrite& r) {
  const Node& unpool = *r.input(0).node;
  if (unpool.op_name() != "MaxPoolGrad" || unpool.inputs()[0] != r.input(1)) return {};
  const Value x = r.input(1), y = unpool.inputs()[1];
  const auto same = [&](const char* list) { return y.node->attr<Ints>(list) == unpool.attr<Ints>(list); };
  if (y.node->op_name() != "MaxPool" || y.node->inputs()[0] != x || !same("ksize") || !same("strides") ||
      !same("explicit_paddings") || y.node->attr<std::string>("padding") != unpool.attr<std::string>("padding")) {
    return {};
  }
  return {Build("MaxPoolGrad", {x, y, Build("ReluGrad", {unpool.inputs()[2], y})}, AttrsOf(unpool))};
}

const RegisteredOp kSlopes[] = {
    Slope("ReluGrad", "features", kReals, Straight)
        .With(Simplifies(MaskBeforeUnpooling))
        .Pointwise([](Expr dy, Expr x) { return Select(x > 0, dy, 0); }),
    Slope("Relu6Grad", "features", kReals, Straight).Pointwise([](Expr dy, Expr x) {
      return Select((x > 0) & (x < 6), dy, 0);
    }),
    Slope("EluGrad", "outputs", kFloats, ExponentialBelowZero).Pointwise([](Expr dy, Expr y) {
      return dy * Select(y < 0, y + 1, 1);
    }),
    Slope("SeluGrad", "outputs", kFloats, ExponentialBelowZero).Pointwise([](Expr dy, Expr y) {
      return dy * Select(y < 0, y + kSeluScale * kSeluAlpha, kSeluScale);
    }),
    Slope("SoftplusGrad", "features", kFloats, SoftplusBend).Pointwise([](Expr dy, Expr x) { return dy * Sigmoid(x); }),
    Slope("SoftsignGrad", "features", kFloats, SoftsignBend).Pointwise([](Expr dy, Expr x) {
      const Expr denominator = Abs(x) + 1;
      return dy / (denominator * denominator);
    }),
    Slope("LeakyReluGrad", "features", kFloats, Straight)
        .Optional("alpha", 0.2f)
        .Pointwise([](const Node& node, absl::Span<const Expr> in) {
          return Select(in[1] > 0, in[0], in[0] * node.attr<float>("alpha"));
        }),
};

}  // namespace
}  // namespace hr::ops
