// Batch normalisation, and its gradient.
#include <cmath>

#include "absl/strings/str_replace.h"
#include "absl/strings/substitute.h"

#include "ops/calculus.h"
#include "ops/gpu/primitives.h"
#include "ops/same_shapes.h"

namespace hr::ops {
namespace {

// The channels of the image, which the inputs from `begin` up to `end` must each have one element for.
absl::StatusOr<Dim> CommonChannels(ShapeContext& c, const Shape& image, int axis, int begin, int end) {
  HR_REQUIRE(!image.has_rank() || image.rank() == 4 || image.rank() == 5, "'", InputArg(c.node(), 0).name,
             "' must have rank 4 or 5, but has shape ", image);
  Dim channels = image.dim(axis);
  for (int i = begin; i < end; ++i) {
    HR_REQUIRE(c.input(i).CouldBe({channels}), "'", InputArg(c.node(), i).name, "' has shape ", c.input(i), " for ",
               channels, " channels");
    channels = channels.Or(c.input(i).dim(0));
  }
  return channels;
}

// A lowering broadcasts, where its op demands equal sizes. This passes on the image once those are known to be.
const RegisteredOp kMatchChannels =
    Op("_MatchChannels", "x: T, parameters: N * U -> y: T")
        .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
          HR_RETURN_IF_ERROR(CommonChannels(c, c.input(0), -1, 1, c.num_inputs()).status());
          return c.input(0);
        })
        .With(IsView)
        .Cpu(ViewOfInput);

// Input 0, checked against the inputs from 1 up to `end`.
Value CheckedImage(Rewrite& r, int end) {
  const Values inputs(r.node().inputs().begin(), r.node().inputs().begin() + end);
  const bool settled = std::ranges::all_of(inputs, [](Value input) { return input.shape().dim(-1).known(); });
  return settled ? inputs[0] : r.Add("_MatchChannels", inputs);
}

// The factor depends on the parameters alone, so it is folded, and the rest is fused into the convolution before it.
// The mean is subtracted first, as multiplying it out would lose digits where it is large.
Value Normalize(Value x, Value mean, Value variance, float epsilon, std::optional<Value> scale, Value offset) {
  const Value factor = Rsqrt(variance + epsilon);
  return Build("BiasAdd", {(x - mean) * (scale ? factor * *scale : factor), offset});
}

// An image of a node with a data_format, and the vectors that have a number for each of its channels.
class Channels {
 public:
  Channels(const Node& node, Value image) : format_(node.attr<std::string>("data_format")), image_(image) {}

  // Shapes a vector so that it is broadcast over the image.
  Value Spread(Value vector) const {
    if (!format_.starts_with("NC")) return vector;
    const Value rank = Build("Rank", {image_});
    return Reshape(vector, Concat({{-1}, Build("Fill", {Stack({rank - 2}), 1})}, 0));
  }
  Value Total(Value pixels) const {
    return Build("BiasAddGrad", {pixels}, {{"data_format", std::string(format_.starts_with("NC") ? "NCHW" : "NHWC")}});
  }

 private:
  std::string format_;
  Value image_;
};

Value CountPerChannel(Value x, Value vector) {
  return Cast(CountOf(x), vector.dtype()) / Cast(CountOf(vector), vector.dtype());
}
// What makes a variance unbiased.
Value Correction(Value count) { return count / Maximum(count - 1, 1); }

const RegisteredOp kChannelMean =
    Op("_ChannelMean", "x: T -> mean: T")
        .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
          HR_RETURN_IF_ERROR(c.RequireMinRank(0, 1));
          return Shape({c.input(0).dim(-1)});
        })
        .With(CostsPerElement(1))
        .With(RunsOnGpuFor(gpu::kNumberTypes))
        .Cpu([](PrepareContext& c) {
          std::vector<bool> reduced(c.input(0).rank(), true);
          reduced.back() = false;
          return gpu::PrepareAnyReduction(c, cpu::Reduction::kSum, reduced, /*mean=*/true);
        });

// In training, the running statistics may be empty unless they are to be updated.
int InputsRead(const Node& node) {
  return node.attr<bool>("is_training") && node.attr<float>("exponential_avg_factor") == 1 ? 3 : 5;
}

absl::Status BatchNormShapes(ShapeContext& c) {
  HR_ASSIGN_OR_RETURN(const Dim channels,
                      CommonChannels(c, c.input(0), HasChannelsFirst(c.node()) ? 1 : -1, 1, InputsRead(c.node())));
  c.set_output(0, c.input(0));
  for (int i = 1; i < 5; ++i) c.set_output(i, {channels});
  return absl::OkStatus();
}

Values LowerBatchNorm(Rewrite& r) {
  const DType dtype = r.input(1).dtype();
  const Value x = Cast(CheckedImage(r, InputsRead(r.node())), dtype);
  Value mean = r.input(3), variance = r.input(4);
  Value running_mean = mean, running_variance = variance;
  if (r.attr<bool>("is_training")) {
    mean = Build("_ChannelMean", {x});
    variance = Build("_ChannelMean", {Build("SquaredDifference", {x, mean})});
    const float weight = r.attr<float>("exponential_avg_factor");
    const auto update = [&](Value old, Value fresh) {
      return weight == 1 ? fresh : old * (1 - weight) + fresh * weight;
    };
    running_mean = update(running_mean, mean);
    running_variance = update(running_variance, variance * Correction(CountPerChannel(x, mean)));
  } else {
    // An empty input has no statistics, even where they are only passed on.
    const Value empty = Equal(CountOf(x), 0);
    running_mean = Select(empty, NAN, mean);
    running_variance = Select(empty, NAN, variance);
  }
  const Value y = Normalize(x, mean, variance, r.attr<float>("epsilon"), r.input(1), r.input(2));
  Values outputs = {Cast(y, r.input(0).dtype()), running_mean, running_variance, mean, variance};
  if (r.node().num_outputs() > 5) outputs.push_back(Constant(Convert(Tensor::Scalar(0.0f), dtype).value()));
  return outputs;
}

// Outputs 3 and 4 are the mean and the variance that were used. The Grad op reads them, so in a second derivative
// gradients flow into them.
Grads BatchNormGradient(const GradContext& g, const std::string& op) {
  const bool training = g.attr<bool>("is_training");
  const float epsilon = g.attr<float>("epsilon"), weight = training ? g.attr<float>("exponential_avg_factor") : 1;
  const Value x = g.input(0), scale = g.input(1);
  // TensorFlow's kernels need not give the statistics back in inference.
  const Value mean = training ? g.output(3) : g.input(3), variance = training ? g.output(4) : g.input(4);
  Values inputs = {g.dy(), x, scale, mean, variance};
  if (g.node().num_outputs() > 5) inputs.push_back(g.output(5));
  const Values first =
      BuildAll(op, inputs,
               {{"epsilon", epsilon}, {"is_training", training}, {"data_format", g.attr<std::string>("data_format")}});
  Grads grads = {first[0], first[1], first[2], {}, {}};
  if (!training) {
    if (g.needs(3)) grads[3] = g.dy(1) + g.dy(3) - first[2] * scale * Rsqrt(variance + epsilon);
    if (g.needs(4)) grads[4] = g.dy(2) + g.dy(4) - first[1] * scale * 0.5 / (variance + epsilon);
    return grads;
  }
  if (!g.grad(1) && !g.grad(2) && !g.grad(3) && !g.grad(4)) return grads;
  const Channels channels(g.node(), x);
  const Value count = CountPerChannel(x, mean), centered = Cast(x, mean.dtype()) - channels.Spread(mean);
  const Value of_mean = g.dy(1) * weight + g.dy(3), of_variance = g.dy(2) * weight * Correction(count) + g.dy(4);
  grads[0] = first[0] +
             Cast(centered * channels.Spread(of_variance * 2 / count) + channels.Spread(of_mean / count), x.dtype());
  if (weight != 1) {
    grads[3] = g.dy(1) * (1 - weight);
    grads[4] = g.dy(2) * (1 - weight);
  }
  return grads;
}

// Version 1 has one type. In the others, U is that of the parameters and the statistics.
Op Versioned(std::string_view name, int version, std::string_view signature) {
  const std::string type = version == 1 ? "T" : "U";
  return Op(absl::StrCat(name, version == 1 ? "" : absl::StrCat("V", version)), absl::Substitute(signature, type))
      .Type("T", kFloats)
      .Type(type, {kFloat, kDouble})
      .Optional("epsilon", 0.0001f)
      .Optional("is_training", true)
      .Choice("data_format", {"NHWC", "NCHW", "NDHWC", "NCDHW"});
}

Op BatchNorm(int version) {
  const std::string signature =
      absl::StrCat("x: T, scale: $0, offset: $0, mean: $0, variance: $0 -> y: T, batch_mean: $0, batch_variance: $0, ",
                   "reserve_space_1: $0, reserve_space_2: $0", version == 3 ? ", reserve_space_3: U" : "");
  return Versioned("FusedBatchNorm", version, signature)
      .Optional("exponential_avg_factor", 1.0f)
      .ShapesRule(BatchNormShapes)
      .With(TransposesChannelsFirst)
      .Lower(LowerBatchNorm)
      .Gradient([](const GradContext& g) {
        return BatchNormGradient(g, absl::StrReplaceAll(g.node().op_name(), {{"Norm", "NormGrad"}}));
      });
}

absl::Status BatchNormGradShapes(ShapeContext& c) {
  HR_ASSIGN_OR_RETURN(const Shape image, CommonShape(c, 0, 2));
  HR_ASSIGN_OR_RETURN(const Dim channels, CommonChannels(c, image, HasChannelsFirst(c.node()) ? 1 : -1, 2, 5));
  c.set_output(0, image);
  for (int i = 1; i < 5; ++i) c.set_output(i, {i < 3 ? channels : 0});
  return absl::OkStatus();
}

Values LowerBatchNormGrad(Rewrite& r) {
  const DType dtype = r.input(3).dtype();
  const Values images = WithSameShapes({r.input(0), r.input(1)});
  const Value dy = Cast(images[0], dtype), x = Cast(images[1], dtype);
  const Channels channels(r.node(), x);
  const Values vectors = WithSameShapes({channels.Total(dy), Cast(r.input(2), dtype), r.input(3), r.input(4)});
  const Value of_offset = vectors[0], scale = vectors[1], mean = vectors[2];
  const Value factor = Rsqrt(vectors[3] + r.attr<float>("epsilon"));
  const Value normalized = (x - channels.Spread(mean)) * channels.Spread(factor);
  const Value of_scale = channels.Total(dy * normalized);
  Value direction = dy;
  if (r.attr<bool>("is_training")) {
    // Normalising undoes any change along the batch's mean or its deviations, so those parts are projected out.
    const Value count = CountPerChannel(x, mean);
    direction = dy - channels.Spread(of_offset / count) - normalized * channels.Spread(of_scale / count);
  }
  const Value nothing = Constant(Tensor::Allocate(dtype, {0}).value());
  return {Cast(direction * channels.Spread(scale * factor), r.input(1).dtype()), of_scale, of_offset, nothing, nothing};
}

Op BatchNormGrad(int version) {
  // Where TensorFlow has a float32 scale this has a U, which it only ever lets be float32.
  const std::string signature = absl::StrCat(
      "y_backprop: T, x: T, scale: $0, reserve_space_1: $0, reserve_space_2: $0",
      version == 3 ? ", reserve_space_3: U" : "", " -> x_backprop: T, scale_backprop: $0, offset_backprop: $0, ",
      version == 3 ? "reserve_space_4: U, reserve_space_5: U" : "reserve_space_3: $0, reserve_space_4: $0");
  return Versioned("FusedBatchNormGrad", version, signature).ShapesRule(BatchNormGradShapes).Lower(LowerBatchNormGrad);
}

const RegisteredOp kBatchNorms[] = {
    BatchNorm(1), BatchNorm(2), BatchNorm(3), BatchNormGrad(1), BatchNormGrad(2), BatchNormGrad(3),
};

const RegisteredOp kBatchNormWithGlobalNormalization =
    Op("BatchNormWithGlobalNormalization", "t: T, m: T, v: T, beta: T, gamma: T -> result: T")
        .Type("T", kFloats)
        .Required<float>("variance_epsilon")
        .Required<bool>("scale_after_normalization")
        .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
          HR_RETURN_IF_ERROR(CommonChannels(c, c.input(0), -1, 1, 5).status());
          return c.input(0);
        })
        .Lower([](Rewrite& r) {
          const auto scale = r.attr<bool>("scale_after_normalization") ? std::optional(r.input(4)) : std::nullopt;
          return Values{Normalize(CheckedImage(r, 5), r.input(1), r.input(2), r.attr<float>("variance_epsilon"), scale,
                                  r.input(3))};
        })
        .Gradient([](const GradContext& g) {
          const bool scaled = g.attr<bool>("scale_after_normalization");
          const Value variance = g.input(2) + g.attr<float>("variance_epsilon"), factor = Rsqrt(variance);
          const Value whole = scaled ? factor * g.input(4) : factor, of_offset = Build("BiasAddGrad", {g.dy()});
          const Value along = Build("BiasAddGrad", {g.dy() * (g.input(0) - g.input(1))});
          return Grads{g.dy() * whole, -of_offset * whole, along * whole * -0.5 / variance, of_offset,
                       scaled ? along * factor : Grad()};
        });

}  // namespace
}  // namespace hr::ops
