// Batch and local response normalisation.
#include <cmath>

#include "absl/strings/substitute.h"

#include "ops/common.h"
#include "ops/cpu/reduce.h"

namespace hr::ops {
namespace {

// The channels of the image, which the inputs from 1 up to `end` must each have one element for.
absl::StatusOr<Dim> CommonChannels(ShapeContext& c, int axis, int end) {
  HR_REQUIRE(!c.input(0).has_rank() || c.input(0).rank() == 4 || c.input(0).rank() == 5, "'",
             InputArg(c.node(), 0).name, "' must have rank 4 or 5, but has shape ", c.input(0));
  Dim channels = c.input(0).dim(axis);
  for (int i = 1; i < end; ++i) {
    HR_REQUIRE(c.input(i).CouldBe({channels}), "'", InputArg(c.node(), i).name, "' has shape ", c.input(i), " for ",
               channels, " channels");
    channels = channels.Or(c.input(i).dim(0));
  }
  return channels;
}

// A lowering broadcasts, where its op demands equal sizes. This passes on the image once those are known to be.
const RegisteredOp kMatchChannels = Op("_MatchChannels", "x: T, parameters: N * U -> y: T")
                                        .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
                                          HR_RETURN_IF_ERROR(CommonChannels(c, -1, c.num_inputs()).status());
                                          return c.input(0);
                                        })
                                        .Cpu(ViewOfInput);

// Input 0, checked against the inputs from 1 up to `end`.
Value CheckedImage(Rewrite& r, int end) {
  const Values inputs(r.node().inputs().begin(), r.node().inputs().begin() + end);
  const bool settled = std::ranges::all_of(inputs, [](Value input) { return input.shape().dim(-1).known(); });
  return settled ? inputs[0] : r.Add("_MatchChannels", inputs);
}

// The factor depends on the parameters alone, so it is folded, and the rest is fused into the convolution before it.
// The mean is subtracted first, as multiplying it out would lose digits where it is large.
Value Normalize(Rewrite& r, Value x, Value mean, Value variance, float epsilon, std::optional<Value> scale,
                Value offset) {
  const Value small = r.Constant(Convert(Tensor::Scalar(epsilon), variance.dtype()).value());
  Value factor = r.Add("Rsqrt", {r.Add("AddV2", {variance, small})});
  if (scale) factor = r.Add("Mul", {factor, *scale});
  return r.Add("BiasAdd", {r.Add("Mul", {r.Add("Sub", {x, mean}), factor}), offset});
}

const RegisteredOp kChannelMean = Op("_ChannelMean", "x: T -> mean: T")
                                      .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
                                        HR_RETURN_IF_ERROR(c.RequireMinRank(0, 1));
                                        return Shape({c.input(0).dim(-1)});
                                      })
                                      .Cpu([](PrepareContext& c) {
                                        std::vector<bool> reduced(c.input(0).rank(), true);
                                        reduced.back() = false;
                                        return cpu::PrepareReduction(c, cpu::Reduction::kSum, reduced, /*mean=*/true);
                                      });

// In training, the running statistics may be empty unless they are to be updated.
int InputsRead(const Node& node) {
  return node.attr<bool>("is_training") && node.attr<float>("exponential_avg_factor") == 1 ? 3 : 5;
}

absl::Status BatchNormShapes(ShapeContext& c) {
  HR_ASSIGN_OR_RETURN(const Dim channels, CommonChannels(c, HasChannelsFirst(c.node()) ? 1 : -1, InputsRead(c.node())));
  c.set_output(0, c.input(0));
  for (int i = 1; i < 5; ++i) c.set_output(i, {channels});
  return absl::OkStatus();
}

Values LowerBatchNorm(Rewrite& r) {
  const DType dtype = r.input(1).dtype();
  const auto cast = [&](Value value, DType to) { return r.Add("Cast", {value}, {{"DstT", to}}); };
  const auto number = [&](float value) { return r.Constant(Convert(Tensor::Scalar(value), dtype).value()); };
  const auto size = [&](Value value) { return cast(r.Add("Size", {value}, {{"out_type", kInt64}}), dtype); };
  const Value x = cast(CheckedImage(r, InputsRead(r.node())), dtype);
  Value mean = r.input(3), variance = r.input(4);
  Value running_mean = mean, running_variance = variance;
  if (r.attr<bool>("is_training")) {
    mean = r.Add("_ChannelMean", {x});
    variance = r.Add("_ChannelMean", {r.Add("SquaredDifference", {x, mean})});
    // The running variance is the unbiased one.
    const Value count = r.Add("RealDiv", {size(x), size(mean)});
    const Value correction = r.Add("RealDiv", {count, r.Add("Maximum", {r.Add("Sub", {count, number(1)}), number(1)})});
    const float weight = r.attr<float>("exponential_avg_factor");
    const auto update = [&](Value old, Value fresh) {
      return weight == 1
                 ? fresh
                 : r.Add("AddV2", {r.Add("Mul", {old, number(1 - weight)}), r.Add("Mul", {fresh, number(weight)})});
    };
    running_mean = update(running_mean, mean);
    running_variance = update(running_variance, r.Add("Mul", {variance, correction}));
  } else {
    // An empty input has no statistics, even where they are only passed on.
    const Value empty = r.Add("Equal", {size(x), number(0)});
    running_mean = r.Add("SelectV2", {empty, number(NAN), mean});
    running_variance = r.Add("SelectV2", {empty, number(NAN), variance});
  }
  const Value y = Normalize(r, x, mean, variance, r.attr<float>("epsilon"), r.input(1), r.input(2));
  Values outputs = {cast(y, r.input(0).dtype()), running_mean, running_variance, mean, variance};
  if (r.node().num_outputs() > 5) outputs.push_back(number(0));
  return outputs;
}

// `type` is that of the parameters and the statistics.
Op BatchNorm(std::string_view name, std::string_view type, int reserves) {
  std::string signature = absl::Substitute(
      "x: T, scale: $0, offset: $0, mean: $0, variance: $0 -> y: T, batch_mean: $0, batch_variance: $0", type);
  for (int i = 1; i <= reserves; ++i) absl::StrAppend(&signature, ", reserve_space_", i, ": ", type);
  return Op(name, signature)
      .Type("T", kFloats)
      .Type(std::string(type), {kFloat, kDouble})
      .Optional("epsilon", 0.0001f)
      .Optional("exponential_avg_factor", 1.0f)
      .Optional("is_training", true)
      .Choice("data_format", {"NHWC", "NCHW", "NDHWC", "NCDHW"})
      .ShapesRule(BatchNormShapes)
      .With(TransposesChannelsFirst)
      .Lower(LowerBatchNorm);
}

const RegisteredOp kBatchNorms[] = {
    BatchNorm("FusedBatchNorm", "T", 2),
    BatchNorm("FusedBatchNormV2", "U", 2),
    BatchNorm("FusedBatchNormV3", "U", 3),
};

const RegisteredOp kBatchNormWithGlobalNormalization =
    Op("BatchNormWithGlobalNormalization", "t: T, m: T, v: T, beta: T, gamma: T -> result: T")
        .Type("T", kFloats)
        .Required<float>("variance_epsilon")
        .Required<bool>("scale_after_normalization")
        .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
          HR_RETURN_IF_ERROR(CommonChannels(c, -1, 5).status());
          return c.input(0);
        })
        .Lower([](Rewrite& r) {
          const auto scale = r.attr<bool>("scale_after_normalization") ? std::optional(r.input(4)) : std::nullopt;
          return Values{Normalize(r, CheckedImage(r, 5), r.input(1), r.input(2), r.attr<float>("variance_epsilon"),
                                  scale, r.input(3))};
        });

// The sum of squares over each channel's neighbours.
absl::StatusOr<Kernel> PrepareLocalEnergy(PrepareContext& c) {
  const int64_t channels = c.input(0)[-1], pixels = c.input(0).num_elements() / channels;
  const int64_t radius = std::min(c.attr<int64_t>("depth_radius"), channels - 1);
  return [=](RunContext& run) {
    run.ParallelFor(pixels, (2 * radius + 1) * (4 + channels / 3), [&](int64_t begin, int64_t end, int) {
      for (int64_t pixel = begin; pixel < end; ++pixel) {
        const float* x = run.input<float>(0) + pixel * channels;
        float* sums = run.output<float>() + pixel * channels;
        std::fill_n(sums, channels, 0.0f);
        for (int64_t shift = -radius; shift <= radius; ++shift) {
          const int64_t last = std::min(channels, channels - shift);
          for (int64_t i = std::max<int64_t>(0, -shift); i < last; ++i) sums[i] += x[i + shift] * x[i + shift];
        }
      }
    });
    return absl::OkStatus();
  };
}

absl::StatusOr<Shape> LrnShape(ShapeContext& c) {
  HR_REQUIRE(c.attr<int64_t>("depth_radius") >= 0, "attr 'depth_radius' is negative");
  return c.WithRank(0, 4);
}

const RegisteredOp kLocalEnergy = Op("_LocalEnergy", "input: float32 -> output: float32")
                                      .Required<int64_t>("depth_radius")
                                      .ShapeRule(LrnShape)
                                      .Cpu(PrepareLocalEnergy);

const RegisteredOp kLrn =
    Op("LRN", "input: T -> output: T")
        .Type("T", kHalves | DTypeSet{kFloat}, kFloat)
        .Optional("depth_radius", int64_t{5})
        .Optional("bias", 1.0f)
        .Optional("alpha", 1.0f)
        .Optional("beta", 0.5f)
        .ShapeRule(LrnShape)
        .HalvesInFloat()
        .Lower([](Rewrite& r) {
          const auto number = [&](std::string_view name, float sign) {
            return r.Constant(Tensor::Scalar(sign * r.attr<float>(name)));
          };
          const Value energy = r.Add("_LocalEnergy", {r.input(0)}, {{"depth_radius", r.attr<int64_t>("depth_radius")}});
          const Value base = r.Add("AddV2", {r.Add("Mul", {energy, number("alpha", 1)}), number("bias", 1)});
          return Values{
              r.Add("Mul", {r.input(0), r.Add("Exp", {r.Add("Mul", {r.Add("Log", {base}), number("beta", -1)})})})};
        });

}  // namespace
}  // namespace hr::ops
