// Ops that read a shape, or change one without moving any element.
#include "absl/strings/str_join.h"
#include "graph/infer.h"
#include "ops/common.h"

namespace hr::ops {
namespace {

// The rules of the first four give their values, so they need no kernels.
absl::Status ShapesOfInputs(ShapeContext& c) {
  for (int i = 0; i < c.num_inputs(); ++i) {
    c.set_output(i, {c.input(i).rank()});
    if (c.input(i).has_rank())
      HR_RETURN_IF_ERROR(PartialInts::WriteSizes(c, i, {c.input(i).rank()}, c.input(i).sizes()));
  }
  return absl::OkStatus();
}

const RegisteredOp kShape =
    Op("Shape", "input: T -> output: out_type").Type("out_type", kIndexTypes, kInt32).ShapesRule(ShapesOfInputs);

const RegisteredOp kShapeN = Op("ShapeN", "input: N * T -> output: N * out_type")
                                 .Type("out_type", kIndexTypes, kInt32)
                                 .ShapesRule(ShapesOfInputs);

const RegisteredOp kSize =
    Op("Size", "input: T -> output: out_type").Type("out_type", kIndexTypes, kInt32).ShapesRule([](ShapeContext& c) {
      return PartialInts::WriteSizes(c, 0, {}, {c.input(0).num_elements()});
    });

const RegisteredOp kRank = Op("Rank", "input: T -> output: int32").ShapesRule([](ShapeContext& c) {
  return PartialInts::WriteSizes(c, 0, {}, {c.input(0).rank()});
});

absl::StatusOr<Shape> ReshapeShape(ShapeContext& c) {
  if (c.input(1).rank() != 0) HR_RETURN_IF_ERROR(c.RequireRank(1, 1));
  HR_ASSIGN_OR_RETURN(const std::optional<Ints> sizes, PartialInts::Read(c, 1));
  if (!sizes) return Shape::Unknown();
  int open = -1;
  Dim product = 1;  // of the other sizes; with an empty input, zeros are left out on both sides
  Dim count = c.input(0).has_rank() ? 1 : -1;
  const bool skip_zeros = std::ranges::count(*sizes, 0) > 0;
  for (const int64_t size : c.input(0).sizes()) count = count * (skip_zeros && size == 0 ? 1 : size);
  for (int axis = 0; const int64_t size : *sizes) {
    HR_REQUIRE(size >= -1 || (size == kUnknownElement && !c.value(1)), "'shape' holds the negative size ", size);
    HR_REQUIRE(size != -1 || open < 0, "'shape' may hold -1 only once");
    if (size == -1) open = axis;
    if (size != -1 && size != 0) product = product * size;
    ++axis;
  }
  Shape shape(*sizes);
  if (open >= 0 && product.known()) shape.Set(open, count / product.size());
  HR_REQUIRE(Dim(shape.num_elements()).CouldBe(c.input(0).num_elements()), "cannot reshape a tensor of shape ",
             c.input(0), ", with ", c.input(0).num_elements(), " elements, to [", absl::StrJoin(*sizes, ", "), "]");
  return shape;
}

const RegisteredOp kReshape = Op("Reshape", "tensor: T, shape: Tshape -> output: T")
                                  .Type("Tshape", kIndexTypes, kInt32)
                                  .DecidedBy({"shape"})
                                  .With(Rearranges)
                                  .ShapeRule(ReshapeShape)
                                  .Cpu(ViewOfInput);

const RegisteredOp kExpandDims = Op("ExpandDims", "input: T, dim: Tdim -> output: T")
                                     .Type("Tdim", kIndexTypes, kInt32)
                                     .DecidedBy({"dim"})
                                     .With(Rearranges)
                                     .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
                                       const int rank = c.input(0).has_rank() ? c.input(0).rank() + 1 : -1;
                                       HR_ASSIGN_OR_RETURN(const std::optional<int> axis, AxisInput(c, 1, rank));
                                       return axis ? Shape(c.input(0)).Insert(*axis, 1) : Shape::OfRank(rank);
                                     })
                                     .Cpu(ViewOfInput);

absl::StatusOr<Shape> SqueezeShape(ShapeContext& c) {
  const Shape& input = c.input(0);
  const Ints& listed = c.attr<Ints>("squeeze_dims");
  if (!input.has_rank() || (listed.empty() && !input.known())) return Shape::Unknown();
  std::vector<bool> dropped(input.rank());
  for (const int64_t item : listed) {
    HR_ASSIGN_OR_RETURN(const int axis, CheckAxis(item, input.rank()));
    HR_REQUIRE(input.dim(axis).CouldBe(1), "cannot squeeze axis ", item, " of shape ", input, ": its size is not 1");
    dropped[axis] = true;
  }
  Shape shape;
  for (int axis = 0; axis < input.rank(); ++axis) {
    if (listed.empty() ? input[axis] != 1 : !dropped[axis]) shape.Append(input.dim(axis));
  }
  return shape;
}

const RegisteredOp kSqueeze = Op("Squeeze", "input: T -> output: T")
                                  .Optional("squeeze_dims", Ints())
                                  .With(Rearranges)
                                  .ShapeRule(SqueezeShape)
                                  .Cpu(ViewOfInput);

}  // namespace
}  // namespace hr::ops
