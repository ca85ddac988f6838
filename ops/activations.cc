// Biases, activations and softmax.
#include "ops/common.h"
#include "ops/cpu/rows.h"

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

const RegisteredOp kBiasAdd =
    Op("BiasAdd", "value: T, bias: T -> output: T")
        .Type("T", kNumbers)
        .Choice("data_format", {"NHWC", "NCHW"})
        .ShapeRule([](ShapeContext& c) { return BiasAddShape(c, HasChannelsFirst(c.node()) ? 1 : -1); })
        .With(TransposesChannelsFirst)
        .Pointwise([](Expr x, Expr bias) { return x + bias; });

const RegisteredOp kBiasAddV1 = Op("BiasAddV1", "value: T, bias: T -> output: T")
                                    .Type("T", kNumbers)
                                    .ShapeRule([](ShapeContext& c) { return BiasAddShape(c, -1); })
                                    .Lower([](Rewrite& r) { return Values{r.Add("BiasAdd", r.node().inputs())}; });

Op Activation(std::string_view name, DTypeSet types) {
  return Op(name, "features: T -> activations: T").Type("T", types);
}

constexpr double kSeluScale = 1.0507009873554805;
constexpr double kSeluAlpha = 1.6732632423543772;

const RegisteredOp kActivations[] = {
    Activation("Relu", kReals).Pointwise([](Expr x) { return Max(x, 0); }),
    Activation("Relu6", kReals).Pointwise([](Expr x) { return Min(Max(x, 0), 6); }),
    Activation("Elu", kFloats).Pointwise([](Expr x) { return Max(x, 0) + Expm1(Min(x, 0)); }),
    Activation("Selu", kFloats).Pointwise([](Expr x) {
      return kSeluScale * Max(x, 0) + kSeluScale * kSeluAlpha * Expm1(Min(x, 0));
    }),
    Activation("Softplus", kFloats).Pointwise([](Expr x) { return Max(x, 0) + Log1p(Exp(-Abs(x))); }),
    Activation("Softsign", kFloats).Pointwise([](Expr x) { return x / (Abs(x) + 1); }),
    Activation("LeakyRelu", kFloats).Optional("alpha", 0.2f).Pointwise([](const Node& node, absl::Span<const Expr> x) {
      const float alpha = node.attr<float>("alpha");
      return alpha > 0 && alpha <= 1 ? Max(x[0], x[0] * alpha) : Select(x[0] > 0, x[0], x[0] * alpha);
    }),
};

Op Softmax(std::string_view name, std::string_view signature, bool logarithm) {
  return Op(name, signature)
      .Type("T", kFloats)
      .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
        HR_RETURN_IF_ERROR(c.RequireMinRank(0, 1));
        return c.input(0);
      })
      .HalvesInFloat()
      .Cpu([logarithm](PrepareContext& c) -> absl::StatusOr<Kernel> {
        const int64_t length = c.input(0)[-1], rows = c.input(0).num_elements() / length;
        const int64_t row_bytes = length * SizeOf(c.output_type());
        return [=, kernel = cpu::FindSoftmaxKernel(c.output_type())](RunContext& run) {
          run.ParallelFor(rows, 100 + row_bytes / 2, [&](int64_t begin, int64_t end, int) {
            kernel(run.input<char>(0) + begin * row_bytes, end - begin, length, run.output<char>() + begin * row_bytes,
                   logarithm);
          });
          return absl::OkStatus();
        };
      });
}

const RegisteredOp kSoftmax = Softmax("Softmax", "logits: T -> softmax: T", false);
const RegisteredOp kLogSoftmax = Softmax("LogSoftmax", "logits: T -> logsoftmax: T", true);

}  // namespace
}  // namespace hr::ops
