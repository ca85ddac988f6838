// Convolutions. A filter is [window..., input channels, output channels].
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

absl::StatusOr<Kernel> PrepareConvolved(PrepareContext& c, const Convolved& convolved) {
  return cpu::PrepareConvolution(c, convolved.windowed.sliding, convolved.groups.size(), convolved.filters.size());
}

Op Convolution(std::string_view name, int spatial_axes, bool depthwise) {
  const int rank = spatial_axes + 2;
  return Op(name, "input: T, filter: T -> output: T")
      .Type("T", kFloats | DTypeSet{kInt32})
      .With([&](Op& op) { DeclareWindow(op, spatial_axes); })
      .Optional("dilations", Ints(rank, 1))
      .ShapeRule([=](ShapeContext& c) -> absl::StatusOr<Shape> {
        HR_ASSIGN_OR_RETURN(const Shape image, c.WithRank(0, rank));
        HR_ASSIGN_OR_RETURN(const Shape filter, c.WithRank(1, rank));
        HR_ASSIGN_OR_RETURN(const Convolved result, Convolve(c.node(), image, filter, depthwise));
        return result.windowed.output;
      })
      .With(TransposesChannelsFirst)
      .HalvesInFloat()
      .With(TakesEpilogue)
      .Cpu([depthwise](PrepareContext& c) {
        return PrepareConvolved(c, Convolve(c.node(), c.input(0), c.input(1), depthwise).value());
      });
}

const RegisteredOp kConv2D = Convolution("Conv2D", 2, false).Optional("use_cudnn_on_gpu", true);
const RegisteredOp kConv3D = Convolution("Conv3D", 3, false);
const RegisteredOp kDepthwiseConv2dNative = Convolution("DepthwiseConv2dNative", 2, true);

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
        .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
          HR_ASSIGN_OR_RETURN(const Shape filter, c.WithRank(1, 4));
          HR_ASSIGN_OR_RETURN(const Convolved result, ConvolveInBlocks(c, filter));
          return result.windowed.output;
        })
        .With(TakesEpilogue)
        .Cpu([](PrepareContext& c) { return PrepareConvolved(c, ConvolveInBlocks(c, c.input(1)).value()); });

absl::StatusOr<Shape> TransposedShape(ShapeContext& c) {
  HR_REQUIRE(c.input(0).CouldBe({4}), "'input_sizes' must hold 4 sizes, but has shape ", c.input(0));
  HR_ASSIGN_OR_RETURN(Shape image, c.SpelledShape(0));
  HR_ASSIGN_OR_RETURN(const Shape filter, c.WithRank(1, 4));
  if (!image.has_rank()) image = Shape::OfRank(4);
  HR_ASSIGN_OR_RETURN(const Convolved forward, Convolve(c.node(), image, filter, false));
  if (!forward.groups.CouldBe(1)) return absl::UnimplementedError("a filter with groups is not supported here");
  HR_REQUIRE(forward.windowed.output.CouldBe(c.input(2)), "convolving ", image, " gives ", forward.windowed.output,
             ", but 'out_backprop' has shape ", c.input(2));
  return image;
}

Values TransposedWithChannelsLast(Rewrite& r) {
  const Value order = r.Constant(Tensor::Of<int32_t>({4}, {0, 2, 3, 1}));
  return WithChannelsLast(r, {r.Add("Gather", {r.input(0), order}), r.input(1), r.input(2)}, 2);
}

// Frozen graphs use this gradient as their transposed convolution.
const RegisteredOp kConv2DBackpropInput =
    Op("Conv2DBackpropInput", "input_sizes: int32, filter: T, out_backprop: T -> output: T")
        .Type("T", kFloats | DTypeSet{kInt32})
        .With([](Op& op) { DeclareWindow(op, 2); })
        .Optional("dilations", Ints(4, 1))
        .Optional("use_cudnn_on_gpu", true)
        .DecidedBy({"input_sizes"})
        .ShapeRule(TransposedShape)
        .LowerIf(HasChannelsFirst, TransposedWithChannelsLast)
        .HalvesInFloat()
        .Cpu([](PrepareContext& c) {
          const Convolved forward = Convolve(c.node(), c.output(), c.input(1), false).value();
          return cpu::PrepareTransposedConvolution(c, forward.windowed.sliding, forward.filters.size());
        });

}  // namespace
}  // namespace hr::ops
