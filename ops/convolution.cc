// Convolutions. A filter is [window..., input channels, output channels].
#include "ops/copies.h"
#include "ops/gpu/primitives.h"
#include "ops/shape_math.h"
#include "ops/window.h"

namespace hr::ops {
namespace {

struct Convolved {
  Windowed windowed;  // its output has the filters as channels
  Dim groups;
  Dim filters;
};

// A depthwise filter is [window..., channels, multiplier], which lies in memory as one with a group per channel does.
absl::StatusOr<Convolved> Convolve(const Node& node, const Shape& image, const Shape& filter, bool depthwise) {
  Convolved result;
  HR_ASSIGN_OR_RETURN(result.windowed, SlideWindow(node, image, filter.Sub(0, -2)));
  const Dim channels = image.dim(ChannelAxis(node)), depth = filter.dim(-2);
  result.filters = depthwise ? channels.Or(depth) * filter.dim(-1) : filter.dim(-1);
  result.windowed.output.Set(ChannelAxis(node), result.filters);
  if (!channels.known() || !depth.known()) return result;
  const bool same = channels.size() == depth.size();
  HR_REQUIRE(same || (!depthwise && depth.size() > 0 && channels.size() > 0 && channels.size() % depth.size() == 0),
             "a filter of shape ", filter, " does not fit the ", channels, " channels of an input of shape ", image);
  result.groups = depthwise ? channels : same ? 1 : channels / depth.size();
  HR_REQUIRE(depthwise || !result.filters.known() || result.filters.size() % result.groups.size() == 0, "the ",
             result.filters, " filters cannot be shared among ", result.groups, " groups");
  return result;
}

// The kernel of a convolution, or of either gradient, whose input 2 is `out_backprop`.
absl::StatusOr<Kernel> PrepareConvolved(PrepareContext& c, const Convolved& convolved,
                                        gpu::Convolution::Result result = gpu::Convolution::kOutput) {
  const cpu::Sliding& sliding = convolved.windowed.sliding;
  const int64_t groups = convolved.groups.size(), filters = convolved.filters.size();
  if (QueueOf(c) != nullptr) return gpu::PrepareConvolution(c, result, sliding, groups, filters);
  if (result == gpu::Convolution::kOutput) return cpu::PrepareConvolution(c, sliding, groups, filters);
  if (c.input(2).num_elements() == 0)
    return Copies(c).Gather(Copies::kZero, 0, {c.output().num_elements()}, {{0}}).Finish();
  return (result == gpu::Convolution::kImage ? cpu::PrepareTransposedConvolution : cpu::PrepareFilterGradient)(
      c, sliding, groups, filters);
}

// A convolution and its two gradients. Each is linear in both its tensors, and its own gradients are the other two.
struct Family {
  const char* forward;
  const char* to_input;
  const char* to_filter;
  int rank;
  bool depthwise;

  Op Member(const char* name, std::string_view signature, DTypeSet types) const {
    Op op(name, signature);
    DeclareWindow(op.Type("T", types).With(RunsOnGpu).Optional("dilations", Ints(rank, 1)), rank - 2);
    if (rank == 4) AllowsExplicitPadding(op);
    if (rank == 4 && !depthwise) op.Optional("use_cudnn_on_gpu", true);
    return op;
  }

  Value Apply(const GradContext& g, Value image, Value filter) const {
    return Build(forward, {image, filter}, WindowAttrs(g.node()));
  }
  // These give the gradient of an input of the node, if it is needed.
  Grad OfImage(const GradContext& g, int input, Value filter, Value dy) const {
    return g.needs(input) ? Build(to_input, {ShapeOf(g.input(input)), filter, dy}, WindowAttrs(g.node())) : Grad();
  }
  Grad OfFilter(const GradContext& g, int input, Value image, Value dy) const {
    return g.needs(input) ? Build(to_filter, {image, ShapeOf(g.input(input)), dy}, WindowAttrs(g.node())) : Grad();
  }
};

constexpr Family kImages = {"Conv2D", "Conv2DBackpropInput", "Conv2DBackpropFilter", 4, false};
constexpr Family kVolumes = {"Conv3D", "Conv3DBackpropInputV2", "Conv3DBackpropFilterV2", 5, false};
constexpr Family kDepthwise = {"DepthwiseConv2dNative", "DepthwiseConv2dNativeBackpropInput",
                               "DepthwiseConv2dNativeBackpropFilter", 4, true};

// Each element of the result takes one output channel's share of the filter.
int64_t Flops(const Shape& filter, const Shape& result) {
  return 2 * filter.num_elements() * result.Sub(0, -1).num_elements();
}

Op Convolution(const Family& family) {
  return family.Member(family.forward, "input: T, filter: T -> output: T", kFloats | DTypeSet{kInt32})
      .With(IndependentRows)
      .ShapeRule([=](ShapeContext& c) -> absl::StatusOr<Shape> {
        HR_ASSIGN_OR_RETURN(const Shape image, c.WithRank(0, family.rank));
        HR_ASSIGN_OR_RETURN(const Shape filter, c.WithRank(1, family.rank));
        HR_ASSIGN_OR_RETURN(const Convolved result, Convolve(c.node(), image, filter, family.depthwise));
        return result.windowed.output;
      })
      .With(TransposesChannelsFirst)
      .HalvesInFloat()
      .With(TakesEpilogue)
      .With(Costs([](const NodeContext& c) { return Flops(c.input(1), c.output()); }))
      .Cpu([=](PrepareContext& c) {
        return PrepareConvolved(c, Convolve(c.node(), c.input(0), c.input(1), family.depthwise).value());
      })
      .Gradient([=](const GradContext& g) {
        return Grads{family.OfImage(g, 0, g.input(1), g.dy()), family.OfFilter(g, 1, g.input(0), g.dy())};
      });
}

// Conv2DBackpropInput may be told just the height and the width. The other sizes are then those of its other inputs.
absl::StatusOr<Shape> ImageShape(const ShapeContext& c, const Family& family, const Shape& filter) {
  if (c.node().op_name() != kImages.to_input || c.input(0) != Shape({2})) return SpelledSizes(c, 0, family.rank);
  HR_ASSIGN_OR_RETURN(Shape image, SpelledSizes(c, 0, 2));
  HR_ASSIGN_OR_RETURN(const Shape result, c.WithRank(2, 4));
  return image.Insert(HasChannelsFirst(c.node()) ? 0 : 2, filter.dim(2)).Insert(0, result.dim(0));
}

// Channels-first nodes need all four, to put them in another order.
bool MayLackSizes(const Node& node) {
  return node.op_name() == kImages.to_input && HasChannelsFirst(node) && node.inputs()[0].shape() != Shape({4});
}

Values WithAllSizes(Rewrite& r) {
  const Value others = Stack({At(ShapeOf(r.input(2)), 0), At(ShapeOf(r.input(1)), 2)});
  const Value lacking = Stretch(others, 0, Select(Equal(Build("Size", {r.input(0)}), 2), 2, 0));
  const Value sizes = Build("EnsureShape", {Concat({lacking, r.input(0)}, 0)}, {{"shape", Shape({4})}});
  return BuildAll(kImages.to_input, {sizes, r.input(1), r.input(2)}, WindowAttrs(r.node()));
}

// Frozen graphs use this gradient as their transposed convolution.
Op InputGradient(const Family& family, std::string_view sizes_type = "int32") {
  const std::string signature = absl::StrCat("input_sizes: ", sizes_type, ", filter: T, out_backprop: T -> output: T");
  return family.Member(family.to_input, signature, kFloats | DTypeSet{kInt32})
      .DecidedBy({"input_sizes"})
      .With(IndependentAlong([](const NodeContext&, int axis) {
        return axis == 0 ? std::optional(Ints{kSpellsShape, -1, 0}) : std::nullopt;
      }))
      .ShapeRule([=](ShapeContext& c) -> absl::StatusOr<Shape> {
        HR_ASSIGN_OR_RETURN(const Shape filter, c.WithRank(1, family.rank));
        HR_ASSIGN_OR_RETURN(Shape image, ImageShape(c, family, filter));
        HR_ASSIGN_OR_RETURN(const Convolved forward, Convolve(c.node(), image, filter, family.depthwise));
        HR_RETURN_IF_ERROR(RequireResult(c, 2, forward.windowed.output));
        return image.Set(0, image.dim(0).Or(c.input(2).dim(0)));
      })
      .LowerIf(MayLackSizes, WithAllSizes)
      .With([](Op& op) { TransposesAll(op, {.images = {2}, .lists = {0}}); })
      .HalvesInFloat()
      .With(Costs([](const NodeContext& c) { return Flops(c.input(1), c.input(2)); }))
      .Cpu([=](PrepareContext& c) {
        const Convolved forward = Convolve(c.node(), c.output(), c.input(1), family.depthwise).value();
        return PrepareConvolved(c, forward, gpu::Convolution::kImage);
      })
      .Gradient([=](const GradContext& g) {
        return Grads{{}, family.OfFilter(g, 1, g.dy(), g.input(2)), family.Apply(g, g.dy(), g.input(1))};
      });
}

Op FilterGradient(const Family& family) {
  return family.Member(family.to_filter, "input: T, filter_sizes: int32, out_backprop: T -> output: T", kFloats)
      .DecidedBy({"filter_sizes"})
      .ShapeRule([=](ShapeContext& c) -> absl::StatusOr<Shape> {
        HR_ASSIGN_OR_RETURN(const Shape image, c.WithRank(0, family.rank));
        HR_ASSIGN_OR_RETURN(Shape filter, SpelledSizes(c, 1, family.rank));
        HR_ASSIGN_OR_RETURN(const Convolved forward, Convolve(c.node(), image, filter, family.depthwise));
        HR_RETURN_IF_ERROR(RequireResult(c, 2, forward.windowed.output));
        return filter;
      })
      .With([](Op& op) { TransposesAll(op, {.images = {0, 2}, .gives_image = false}); })
      .HalvesInFloat()
      .With(Costs([](const NodeContext& c) { return Flops(c.output(), c.input(2)); }))
      .Cpu([=](PrepareContext& c) {
        const Convolved forward = Convolve(c.node(), c.input(0), c.output(), family.depthwise).value();
        return PrepareConvolved(c, forward, gpu::Convolution::kFilter);
      })
      .Gradient([=](const GradContext& g) {
        return Grads{family.OfImage(g, 0, g.dy(), g.input(2)), {}, family.Apply(g, g.input(0), g.dy())};
      });
}

const RegisteredOp kConvolutions[] = {
    Convolution(kImages),      InputGradient(kImages),
    FilterGradient(kImages),   Convolution(kDepthwise),
    InputGradient(kDepthwise), FilterGradient(kDepthwise),
    Convolution(kVolumes),     InputGradient(kVolumes, "Tshape").Type("Tshape", kIndexTypes, kInt32),
    FilterGradient(kVolumes),
};

// The margins are tensors, as graphs compute them from the image's shape. What is cropped is never computed.
absl::StatusOr<Convolved> ConvolveInBlocks(const NodeContext& c, const Shape& filter) {
  const Shape& image = c.input(0);
  HR_ASSIGN_OR_RETURN(Convolved result, Convolve(c.node(), image, filter, c.attr<bool>("depthwise")));
  HR_REQUIRE(c.input(2).CouldBe({2, 2}) && c.input(3).CouldBe({2, 2}), "'paddings' and 'crops' must have shape [2, 2]");
  const std::optional<Ints> paddings = c.ints(2), crops = c.ints(3);
  for (int i = 0; i < 2; ++i) {
    cpu::Slide& slide = result.windowed.sliding.axes[i + 1];
    result.windowed.output.Set(i + 1, Dim());
    if (!paddings || !crops || slide.input < 0 || slide.window < 0) continue;
    const Dim padded = Dim(slide.input) + (*paddings)[2 * i] + (*paddings)[2 * i + 1];
    const Dim lost = Dim(slide.window - 1) * slide.dilation + (*crops)[2 * i] + (*crops)[2 * i + 1];
    HR_REQUIRE(lost.known() && lost.size() <= padded.size() && padded.size() % slide.dilation == 0, "axis ", i + 1,
               " of shape ", image, " does not fit blocks of ", slide.dilation, " with paddings ",
               c.value(2)->Preview(), " and crops ", c.value(3)->Preview());
    slide.padding = (*paddings)[2 * i] - (*crops)[2 * i];
    slide.output = padded.size() - lost.size();
    result.windowed.output.Set(i + 1, slide.output);
  }
  return result;
}

// A convolution between SpaceToBatchND and BatchToSpaceND.
const RegisteredOp kBlockDilatedConv =
    Op("_BlockDilatedConv", "input: T, filter: T, paddings: Tpaddings, crops: Tcrops -> output: T")
        .With([](Op& op) { DeclareWindow(op, 2); })
        .Optional("strides", Ints(4, 1))
        .Choice("padding", {"SAME"})
        .Required<Ints>("dilations")
        .Required<bool>("depthwise")
        .DecidedBy({"paddings", "crops"})
        .With(IndependentRows)
        .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
          HR_ASSIGN_OR_RETURN(const Shape filter, c.WithRank(1, 4));
          HR_ASSIGN_OR_RETURN(const Convolved result, ConvolveInBlocks(c, filter));
          return result.windowed.output;
        })
        .With(TakesEpilogue)
        .With(Costs([](const NodeContext& c) { return Flops(c.input(1), c.output()); }))
        .With(RunsOnGpu)
        .Cpu([](PrepareContext& c) { return PrepareConvolved(c, ConvolveInBlocks(c, c.input(1)).value()); });

}  // namespace
}  // namespace hr::ops
