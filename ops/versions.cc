// Ops that are another version of an everyday one, or a few of those in one.
#include <algorithm>
#include <string>

#include "core/memory.h"
#include "ops/composite.h"
#include "ops/shape_math.h"
#include "ops/window.h"

namespace hr::ops {
namespace {

const CompositeOp kReverse(
    Op("Reverse", "tensor: T, dims: bool -> output: T").ShapeRule([](ShapeContext& c) { return OnePerAxis(c, 1); }),
    [](const Composition& c) { return BuildAll("ReverseV2", {c.input(0), Flat(Build("Where", {c.input(1)}))}); });

const RegisteredOp kTopK =
    Op("TopK", "input: T -> values: T, indices: int32")
        .Type("T", kReals)
        .Required<int64_t>("k")
        .Optional("sorted", true)
        .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
          HR_RETURN_IF_ERROR(c.RequireMinRank(0, 1));
          const int64_t k = c.attr<int64_t>("k");
          const Dim length = c.input(0).dim(-1).Or(INT32_MAX);
          HR_REQUIRE(k >= 0 && k <= length.size(), "cannot take the top ", k, " of shape ", c.input(0));
          return Shape(c.input(0)).Set(-1, k);
        })
        .Lower([](Rewrite& r) { return BuildAll("TopKV2", {r.input(0), r.attr<int64_t>("k")}); });

// The op that does the work checks that the sizes divide.
absl::StatusOr<Shape> BlocksShape(ShapeContext& c, bool to_batch) {
  const int64_t block = c.attr<int64_t>("block_size");
  HR_REQUIRE(block >= 2 && block <= INT32_MAX, "attr 'block_size' is ", block, ", but must be 2 or more");
  HR_ASSIGN_OR_RETURN(Shape shape, c.WithRank(0, 4));
  HR_RETURN_IF_ERROR(RequireShape(c, 1, {2, 2}));
  const std::optional<Ints> margins = c.ints(1);
  for (int i = 0; i < 2; ++i) {
    const Dim margin = margins ? Dim((*margins)[2 * i]) + (*margins)[2 * i + 1] : Dim();
    const Dim size = shape.dim(i + 1), whole = size * block;
    shape.Set(i + 1, to_batch                          ? (size + margin) / block
                     : margin.known() && whole.known() ? whole.size() - margin.size()
                                                       : -1);
  }
  return shape.Set(0, to_batch ? shape.dim(0) * block * block : shape.dim(0) / block / block);
}

CompositeOp Blocks(const std::string& name, const std::string& margins, const std::string& type) {
  return {Op(name, absl::StrCat("input: T, ", margins, ": ", type, " -> output: T"))
              .Type(type, kIndexTypes, kInt32)
              .Required<int64_t>("block_size")
              .ShapeRule([to_batch = margins == "paddings"](ShapeContext& c) { return BlocksShape(c, to_batch); }),
          [name](const Composition& c) {
            return BuildAll(name + "ND", {c.input(0), Ints(2, c.attr<int64_t>("block_size")), c.input(1)});
          }};
}

const CompositeOp kBlocks[] = {Blocks("SpaceToBatch", "paddings", "Tpaddings"),
                               Blocks("BatchToSpace", "crops", "Tidx")};

absl::StatusOr<Shape> UntiledShape(ShapeContext& c) {
  HR_ASSIGN_OR_RETURN(Shape shape, OnePerAxis(c, 1));
  const std::optional<Ints> multiples = c.ints(1);
  if (!multiples) return Shape::OfRank(shape.rank());
  for (int axis = 0; const int64_t times : *multiples) {
    HR_REQUIRE(times > 0 && shape.dim(axis).Or(0).size() % times == 0, "shape ", c.input(0), " is not ",
               c.value(1)->Preview(), " times another");
    shape.Set(axis, shape.dim(axis) / times);
    ++axis;
  }
  return shape;
}

const CompositeOp kTileGrad(Op("TileGrad", "input: T, multiples: int32 -> output: T")
                                .Type("T", kNumbers)
                                .DecidedBy({"multiples"})
                                .ShapeRule(UntiledShape),
                            [](const Composition& c) {
                              const Value split =
                                  Flat(Stack({c.input(1), ShapeOf(c.input(0)) / Maximum(c.input(1), 1)}, 1));
                              return Values{Sum(Reshape(c.input(0), split), Iota(RankOf(c.input(0))) * 2)};
                            });

const RegisteredOp kConjugateTranspose =
    Op("ConjugateTranspose", "x: T, perm: Tperm -> y: T")
        .Type("Tperm", kIndexTypes, kInt32)
        .ShapesRule([](ShapeContext& c) { return ApplyRuleOf("Transpose", c); })
        .Lower([](Rewrite& r) { return Values{Conj(Transpose(r.input(0), r.input(1)))}; });

const RegisteredOp kCheckNumericsV2 =
    Op("CheckNumericsV2", "tensor: T -> output: T")
        .Type("T", kFloats)
        .Required<std::string>("message")
        .ShapeRule(SameAsInput)
        .Lower([](Rewrite& r) { return BuildAll("CheckNumerics", {r.input(0)}, AttrsNamed(r.node(), {"message"})); });

// The last two inputs are the paddings and the filter. Before them may come a size.
absl::StatusOr<Shape> FusedConvolutionShape(ShapeContext& c) {
  HR_ASSIGN_OR_RETURN(Shape image, c.WithRank(0, 4));
  HR_ASSIGN_OR_RETURN(const Shape filter, c.WithRank(c.num_inputs() - 1, 4));
  HR_RETURN_IF_ERROR(RequireShape(c, -2, {4, 2}));
  if (c.num_inputs() == 4) {
    HR_ASSIGN_OR_RETURN(const Shape size, SpelledSizes(c, 1, 2));
    image.Set(1, size.dim(0)).Set(2, size.dim(1));
  }
  const std::optional<Ints> paddings = c.ints(-2);
  for (int i = 0; i < 4; ++i)
    image.Set(i, paddings ? image.dim(i) + (*paddings)[2 * i] + (*paddings)[2 * i + 1] : Dim());
  HR_ASSIGN_OR_RETURN(Windowed result, SlideWindow(c.node(), image, filter.Sub(0, 2)));
  return result.output.Set(3, filter.dim(3));
}

Values ResizePadAndConvolve(Rewrite& r) {
  const Values& inputs = r.node().inputs();
  Value image = inputs[0];
  if (inputs.size() == 4) {
    const Attrs attrs = {{"align_corners", r.attr<bool>("resize_align_corners")}};
    image = Cast(Build("ResizeBilinear", {image, inputs[1]}, attrs), image.dtype());
  }
  image = Build("MirrorPad", {image, inputs.rbegin()[1]}, AttrsNamed(r.node(), {"mode"}));
  return BuildAll("Conv2D", {image, inputs.back()}, WindowAttrs(r.node()));
}

// TensorFlow's optimize_for_inference makes these.
Op FusedConvolution(std::string_view name, std::string_view size) {
  Op op(name, absl::StrCat("input: T, ", size, "paddings: int32, filter: T -> output: T"));
  DeclareWindow(op, 0);
  op.Type("T", kFloats).Choice("mode", {"REFLECT", "SYMMETRIC"});
  OpRecord::Of(op).attrs.back().has_default = false;
  return op.ShapeRule(FusedConvolutionShape).Lower(ResizePadAndConvolve);
}

const RegisteredOp kFusedConvolutions[] = {
    FusedConvolution("FusedPadConv2D", ""),
    FusedConvolution("FusedResizeAndPadConv2D", "size: int32, ").Optional("resize_align_corners", false),
};

// The attrs of Conv. Its lists have one place for the batch, however many axes that has.
struct General {
  explicit General(const Node& node)
      : channels_first(node.attr<std::string>("data_format") == "CHANNELS_FIRST"),
        padding(node.attr<std::string>("padding")),
        strides(node.attr<Ints>("strides")),
        dilations(node.attr<Ints>("dilations").empty() ? Ints(strides.size(), 1) : node.attr<Ints>("dilations")),
        paddings(padding == "EXPLICIT" ? node.attr<Ints>("explicit_paddings") : Ints(2 * strides.size(), 0)),
        rank(static_cast<int>(strides.size())),
        batch_axes(node.attr<int64_t>("batch_dims")) {}

  bool channels_first;
  std::string padding;
  Ints strides, dilations, paddings;
  int rank;
  int64_t batch_axes;
};

absl::StatusOr<Shape> GeneralConvolutionShape(ShapeContext& c) {
  const General conv(c.node());
  const auto within = [](const Ints& list, int64_t least) {
    return std::ranges::all_of(list, [least](int64_t item) { return item >= least && item <= INT32_MAX; });
  };
  HR_REQUIRE((conv.rank == 4 || conv.rank == 5) && conv.dilations.size() == conv.rank && within(conv.strides, 1) &&
                 within(conv.dilations, 1),
             "attrs 'strides' and 'dilations' must be 4 or 5 positive numbers");
  HR_REQUIRE(conv.paddings.size() == 2 * conv.rank && within(conv.paddings, 0),
             "attr 'explicit_paddings' must hold two sizes for each stride");
  HR_REQUIRE(conv.padding == "EXPLICIT" || c.attr<Ints>("explicit_paddings").empty(),
             "attr 'explicit_paddings' is only for the padding EXPLICIT");
  HR_REQUIRE(conv.batch_axes >= 0 && conv.batch_axes < Shape::kMaxRank, "attr 'batch_dims' is ", conv.batch_axes);
  const int shift = static_cast<int>(conv.batch_axes) - 1, channels = conv.channels_first ? 1 : conv.rank - 1;
  HR_REQUIRE(conv.paddings[0] + conv.paddings[1] + conv.paddings[2 * channels] + conv.paddings[2 * channels + 1] == 0,
             "attr 'explicit_paddings' must be 0 for the batch and the channels");
  HR_ASSIGN_OR_RETURN(Shape shape, c.WithRank(0, conv.rank + shift));
  HR_ASSIGN_OR_RETURN(const Shape filter, c.WithRank(1, conv.rank));
  const int64_t groups = c.attr<int64_t>("groups");
  HR_REQUIRE(groups > 0 && shape.dim(channels + shift).CouldBe(filter.dim(-2) * groups), "a filter of shape ", filter,
             " does not fit an input of shape ", shape, " in ", groups, " groups");
  for (int i = 0; i < conv.rank - 2; ++i) {
    const int axis = i + (conv.channels_first ? 2 : 1);
    const Dim padded = shape.dim(axis + shift) + conv.paddings[2 * axis] + conv.paddings[2 * axis + 1];
    const Dim lost = conv.padding == "SAME" ? 0 : Dim(filter[i] - 1) * conv.dilations[axis];
    const Dim places = padded.known() && lost.known() ? padded.size() - lost.size() : -1;
    shape.Set(axis + shift, (places + (conv.strides[axis] - 1)) / conv.strides[axis]);
  }
  return shape.Set(channels + shift, filter.dim(-1));
}

Values ConvolveGenerally(const Composition& c) {
  const General conv(c.node());
  const Value sizes = ShapeOf(c.input(0)), batch = Between(sizes, 0, conv.batch_axes);
  Value image = Reshape(c.input(0), Concat({Stack({Product(batch)}), From(sizes, conv.batch_axes)}, 0));
  if (conv.padding == "EXPLICIT") image = Build("Pad", {image, FromInts(kInt32, {conv.rank, 2}, conv.paddings)});
  const std::string space = conv.rank == 4 ? "HW" : "DHW";
  const Value result = Build(conv.rank == 4 ? "Conv2D" : "Conv3D", {image, c.input(1)},
                             {{"strides", conv.strides},
                              {"dilations", conv.dilations},
                              {"padding", std::string(conv.padding == "SAME" ? "SAME" : "VALID")},
                              {"data_format", conv.channels_first ? "NC" + space : "N" + space + "C"}});
  return {Reshape(result, Concat({batch, From(ShapeOf(result), 1)}, 0))};
}

const CompositeOp kConv(Op("Conv", "input: T, filter: T -> output: T")
                            .Type("T", kFloats | DTypeSet{kInt32})
                            .With([](Op& op) { DeclareWindow(op, 0); })
                            .With(AllowsExplicitPadding)
                            .Choice("data_format", {"CHANNELS_LAST", "CHANNELS_FIRST"})
                            .Optional("dilations", Ints())
                            .Optional("batch_dims", int64_t{1})
                            .Optional("groups", int64_t{1})
                            .ShapeRule(GeneralConvolutionShape),
                        ConvolveGenerally);

}  // namespace
}  // namespace hr::ops
