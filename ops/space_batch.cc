// SpaceToBatchND and its inverse, which TensorFlow puts around a convolution to dilate it.
#include "core/memory.h"
#include "graph/editor.h"
#include "ops/common.h"
#include "ops/copies.h"

namespace hr::ops {
namespace {

absl::StatusOr<Shape> SpaceBatchShape(ShapeContext& c, bool to_batch) {
  HR_ASSIGN_OR_RETURN(const Shape block_shape, c.WithRank(1, 1));
  HR_REQUIRE(c.input(2).CouldBe({block_shape.dim(0), 2}), "'", InputArg(c.node(), 2).name, "' has shape ", c.input(2),
             " for a 'block_shape' of shape ", block_shape);
  Shape shape = c.input(0);
  const std::optional<Ints> blocks = c.ints(1), margins = c.ints(2);
  if (!shape.has_rank() || !block_shape.known()) return Shape::OfRank(shape.rank());
  HR_REQUIRE(block_shape[0] < shape.rank(), "an input of shape ", shape, " does not have ", block_shape[0],
             " spatial axes");
  Dim volume = 1;
  for (int i = 0; i < block_shape[0]; ++i) {
    HR_REQUIRE(!blocks || (*blocks)[i] > 0, "'block_shape' must be positive, but is ", c.value(1)->Preview());
    HR_REQUIRE(!margins || std::min((*margins)[2 * i], (*margins)[2 * i + 1]) >= 0, "'", InputArg(c.node(), 2).name,
               "' must not be negative, but is ", c.value(2)->Preview());
    const Dim block = blocks ? (*blocks)[i] : -1;
    const Dim margin = margins ? Dim((*margins)[2 * i]) + (*margins)[2 * i + 1] : Dim();
    const Dim padded = to_batch ? shape.dim(i + 1) + margin : shape.dim(i + 1) * block;
    volume = volume * block;
    shape.Set(i + 1, Dim());
    if (!padded.known() || !block.known() || !margin.known()) continue;
    HR_REQUIRE(padded.size() % block.size() == 0 && padded.size() >= margin.size(), "axis ", i + 1, " of shape ",
               c.input(0), " does not fit blocks of ", block, " with a margin of ", margin);
    shape.Set(i + 1, to_batch ? padded.size() / block.size() : padded.size() - margin.size());
  }
  if (to_batch || !volume.known()) return shape.Set(0, to_batch ? shape.dim(0) * volume : Dim());
  HR_REQUIRE(!shape.dim(0).known() || shape[0] % volume.size() == 0, "a batch of ", shape[0],
             " is not divisible by the ", volume, " places in a block");
  return shape.Set(0, shape.dim(0) / volume.size());
}

// Each place within a block has its own part of the batch, and is one strided copy.
absl::StatusOr<Kernel> PrepareSpaceBatch(PrepareContext& c, bool to_batch) {
  const Shape& space = to_batch ? c.input(0) : c.output();
  const Shape& batch = to_batch ? c.output() : c.input(0);
  const Ints blocks = KnownInts(c, 1), margins = KnownInts(c, 2);
  Copies copies(c);
  if (to_batch && space.num_elements() != batch.num_elements())
    copies.Add(Copies::kZero, 0, {batch.num_elements()}, {{0}}, {{1}});
  for (int64_t place = 0; place < batch[0] / space[0]; ++place) {
    Ints sizes = space.sizes();
    Strided in_space = {Strides(space)}, in_batch = {Strides(batch)};
    in_batch.offset = place * space[0] * in_batch.strides[0];
    for (int64_t axis = std::ssize(blocks), rest = place; axis > 0; rest /= blocks[--axis]) {
      const int64_t block = blocks[axis - 1], shift = rest % block - margins[2 * axis - 2];
      const int64_t skipped = std::max<int64_t>(0, CeilDiv(-shift, block)), first = skipped * block + shift;
      sizes[axis] = std::max<int64_t>(0, CeilDiv(space[axis] - first, block));
      in_batch.offset += skipped * in_batch.strides[axis];
      in_space.offset += first * in_space.strides[axis];
      in_space.strides[axis] *= block;
    }
    copies.Add(0, 0, sizes, to_batch ? in_space : in_batch, to_batch ? in_batch : in_space);
  }
  return copies.Finish();
}

std::optional<Ints> KnownBlocks(const Node& node) {
  const TensorInfo& info = InfoOf(node.inputs()[1]);
  return info.has_value() && info.value.num_elements() == 2 ? std::optional(ToInts(info.value)) : std::nullopt;
}

// BatchToSpaceND(convolution(SpaceToBatchND(x))) is one dilated convolution.
Values AsDilatedConvolution(Rewrite& r) {
  const Node& convolution = *r.input(0).node;
  const bool depthwise = convolution.op_name() == "DepthwiseConv2dNative";
  if (!depthwise && convolution.op_name() != "Conv2D") return {};
  const Node& split = *convolution.inputs()[0].node;
  const Ints ones(4, 1);
  if (split.op_name() != "SpaceToBatchND" || convolution.attr<std::string>("padding") != "VALID" ||
      convolution.attr<Ints>("strides") != ones || convolution.attr<Ints>("dilations") != ones) {
    return {};
  }
  const std::optional<Ints> blocks = KnownBlocks(r.node());
  if (!blocks || blocks != KnownBlocks(split) || split.inputs()[0].shape().rank() != 4) return {};
  return {r.Add("_BlockDilatedConv", {split.inputs()[0], convolution.inputs()[1], split.inputs()[2], r.input(2)},
                {{"dilations", Ints{1, (*blocks)[0], (*blocks)[1], 1}}, {"depthwise", depthwise}})};
}

Op SpaceBatch(std::string_view name, const std::string& margins, bool to_batch) {
  return Op(name, absl::StrCat("input: T, block_shape: Tblock_shape, ", margins, ": T", margins, " -> output: T"))
      .Type("Tblock_shape", kIndexTypes, kInt32)
      .Type("T" + margins, kIndexTypes, kInt32)
      .DecidedBy({"block_shape", margins})
      .With(Rearranges)
      .ShapeRule([to_batch](ShapeContext& c) { return SpaceBatchShape(c, to_batch); })
      .With(RunsOnGpu)
      .Cpu([to_batch](PrepareContext& c) { return PrepareSpaceBatch(c, to_batch); })
      .Gradient([to_batch](const GradContext& g) {
        return Grads{Build(to_batch ? "BatchToSpaceND" : "SpaceToBatchND", {g.dy(), g.input(1), g.input(2)})};
      });
}

const RegisteredOp kSpaceToBatchND = SpaceBatch("SpaceToBatchND", "paddings", true);
const RegisteredOp kBatchToSpaceND =
    SpaceBatch("BatchToSpaceND", "crops", false).With(Simplifies(AsDilatedConvolution));

}  // namespace
}  // namespace hr::ops
