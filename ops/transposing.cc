// Ops that put a tensor's elements in another order.
#include <numeric>

#include "ops/common.h"
#include "ops/cpu/copy.h"

namespace hr::ops {
namespace {

Ints Permuted(const Ints& values, const Ints& order) {
  Ints result;
  for (const int64_t axis : order) result.push_back(values[axis < 0 ? axis + values.size() : axis]);
  return result;
}

// Reads the input as having `shape`, and writes its axes in `order`.
Kernel Permute(PrepareContext& c, const Shape& shape, const Ints& order) {
  return cpu::Copies(c).Gather(0, 0, Permuted(shape.sizes(), order), {Permuted(Strides(shape), order)}).Finish();
}

absl::Status CheckDistinctAxes(const Tensor& axes, int rank) {
  std::vector<bool> seen(rank);
  for (const int64_t item : ToInts(axes)) {
    HR_ASSIGN_OR_RETURN(const int axis, CheckAxis(item, rank));
    HR_REQUIRE(!seen[axis], "axis ", axis, " is listed twice in ", axes.Preview());
    seen[axis] = true;
  }
  return absl::OkStatus();
}

absl::StatusOr<Shape> TransposeShape(ShapeContext& c) {
  HR_ASSIGN_OR_RETURN(const Shape input, OnePerAxis(c, 1));
  if (!c.value(1)) return Shape::OfRank(input.rank());
  HR_RETURN_IF_ERROR(CheckDistinctAxes(*c.value(1), input.rank()));
  return Shape(Permuted(input.sizes(), KnownInts(c, 1)));
}

const RegisteredOp kTranspose = Op("Transpose", "x: T, perm: Tperm -> y: T")
                                    .Type("Tperm", kIndexTypes, kInt32)
                                    .DecidedBy({"perm"})
                                    .With(Rearranges)
                                    .ShapeRule(TransposeShape)
                                    .Cpu([](PrepareContext& c) { return Permute(c, c.input(0), KnownInts(c, 1)); });

// Moves the channels from axis 1 to the end, or back, whatever the rank. Two that meet cancel out.
Op MoveChannels(std::string_view name, std::string_view inverse, bool to_end) {
  const auto order = [to_end](int rank) {
    Ints axes(rank);
    std::iota(axes.begin(), axes.end(), 0);
    if (rank > 2) std::rotate(axes.begin() + 1, to_end ? axes.begin() + 2 : axes.end() - 1, axes.end());
    return axes;
  };
  return Op(name, "x: T -> y: T")
      .With(Rearranges)
      .With(Simplifies([inverse](Rewrite& r) {
        return r.input(0).node->op_name() == inverse ? r.input(0).node->inputs() : Values();
      }))
      .ShapeRule([order](ShapeContext& c) {
        return c.input(0).has_rank() ? Shape(Permuted(c.input(0).sizes(), order(c.input(0).rank()))) : Shape::Unknown();
      })
      .Cpu([order](PrepareContext& c) { return Permute(c, c.input(0), order(c.input(0).rank())); });
}

const RegisteredOp kChannelsLast = MoveChannels("_ChannelsLast", "_ChannelsFirst", true);
const RegisteredOp kChannelsFirst = MoveChannels("_ChannelsFirst", "_ChannelsLast", false);

const RegisteredOp kReverseV2 = Op("ReverseV2", "tensor: T, axis: Tidx -> output: T")
                                    .Type("Tidx", kIndexTypes, kInt32)
                                    .DecidedBy({"axis"})
                                    .With(Rearranges)
                                    .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
                                      HR_RETURN_IF_ERROR(c.RequireRank(1, 1));
                                      if (c.value(1) && c.input(0).has_rank()) {
                                        HR_RETURN_IF_ERROR(CheckDistinctAxes(*c.value(1), c.input(0).rank()));
                                      }
                                      return c.input(0);
                                    })
                                    .Cpu([](PrepareContext& c) {
                                      cpu::Strided from = {Strides(c.input(0))};
                                      for (const int64_t axis : KnownInts(c, 1)) {
                                        int64_t& stride = from.strides[CheckAxis(axis, c.input(0).rank()).value()];
                                        from.offset += (c.input(0)[axis] - 1) * stride;
                                        stride = -stride;
                                      }
                                      return cpu::Copies(c).Gather(0, 0, c.output().sizes(), from).Finish();
                                    });

absl::StatusOr<Shape> BlockShape(ShapeContext& c, bool to_space) {
  HR_ASSIGN_OR_RETURN(Shape shape, c.WithRank(0, 4));
  const int64_t block = c.attr<int64_t>("block_size");
  HR_REQUIRE(block >= 2 && block < 1 << 30, "attr 'block_size' is ", block, ", but must be from 2 to 2^30");
  for (int axis = 1; axis < 4; ++axis) {
    const bool channels = axis == (HasChannelsFirst(c.node()) ? 1 : 3);
    const int64_t factor = channels ? block * block : block;
    const bool shrinks = channels == to_space;
    HR_REQUIRE(!shrinks || !shape.dim(axis).known() || shape[axis] % factor == 0, "axis ", axis, " of shape ",
               c.input(0), " is not divisible by ", factor);
    shape.Set(axis, shrinks ? shape.dim(axis) / factor : shape.dim(axis) * factor);
  }
  return shape;
}

Op Blocks(std::string_view name, bool to_space) {
  return Op(name, "input: T -> output: T")
      .Required<int64_t>("block_size")
      .Choice("data_format", {"NHWC", "NCHW"})
      .With(Rearranges)
      .With(TransposesChannelsFirst)
      .ShapeRule([to_space](ShapeContext& c) { return BlockShape(c, to_space); })
      .Cpu([to_space](PrepareContext& c) {
        const int64_t block = c.attr<int64_t>("block_size");
        const Shape& deep = to_space ? c.input(0) : c.output();
        const int64_t rows = deep[0] * deep[1], width = deep[2], run = deep[3] / block;
        return Permute(c, to_space ? Shape({rows, width, block, run}) : Shape({rows, block, width, run}), {0, 2, 1, 3});
      });
}

const RegisteredOp kDepthToSpace = Blocks("DepthToSpace", true);
const RegisteredOp kSpaceToDepth = Blocks("SpaceToDepth", false);

}  // namespace
}  // namespace hr::ops
