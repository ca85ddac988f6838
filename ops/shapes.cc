// Ops that read a shape, or change one without moving any element.
#include <array>
#include <cstring>

#include "absl/strings/str_join.h"
#include "graph/any_type.h"
#include "graph/infer.h"
#include "ops/common.h"

namespace hr::ops {
namespace {

// The rules of the first four give their values, so they need no kernels.
absl::Status ShapesOfInputs(ShapeContext& c) {
  for (int i = 0; i < c.num_inputs(); ++i) {
    c.set_output(i, {c.input(i).rank()});
    if (c.input(i).has_rank()) HR_RETURN_IF_ERROR(PartialInts::WriteSizes(c, i, {c.input(i).rank()}, c.input(i)));
  }
  return absl::OkStatus();
}

const RegisteredOp kShape = Op("Shape", "input: T -> output: out_type")
                                .With(TakesQuantized)
                                .Type("out_type", kIndexTypes, kInt32)
                                .ShapesRule(ShapesOfInputs);

const RegisteredOp kShapeN = Op("ShapeN", "input: N * T -> output: N * out_type")
                                 .With(TakesQuantized)
                                 .Type("out_type", kIndexTypes, kInt32)
                                 .ShapesRule(ShapesOfInputs);

const RegisteredOp kSize =
    Op("Size", "input: T -> output: out_type")
        .With(TakesQuantized)
        .Type("out_type", kIndexTypes, kInt32)
        .ShapesRule([](ShapeContext& c) { return PartialInts::WriteSizes(c, 0, {}, {c.input(0).num_elements()}); });

const RegisteredOp kRank = Op("Rank", "input: T -> output: int32").With(TakesQuantized).ShapesRule([](ShapeContext& c) {
  return PartialInts::WriteSizes(c, 0, {}, {c.input(0).rank()});
});

// The two shapes that the inputs spell, as far as they are known, and then the shape that they broadcast to.
absl::StatusOr<std::array<Shape, 3>> SpelledBroadcast(ShapeContext& c) {
  std::array<Shape, 3> shapes;
  for (int i = 0; i < 2; ++i) {
    HR_RETURN_IF_ERROR(c.RequireRank(i, 1));
    HR_ASSIGN_OR_RETURN(shapes[i], c.SpelledShape(i));
  }
  const std::optional<Shape> both = Broadcast(shapes[0], shapes[1]);
  HR_REQUIRE(both, "shapes ", shapes[0], " and ", shapes[1], " cannot be broadcast");
  shapes[2] = *both;
  return shapes;
}

absl::Status BroadcastShape(ShapeContext& c) {
  HR_ASSIGN_OR_RETURN(const auto shapes, SpelledBroadcast(c));
  const Shape& both = shapes[2];
  c.set_output(0, {both.rank()});
  // A value would stand in for the op, and so hide a mismatch that shows only later.
  return c.value(0) && c.value(1) ? PartialInts::WriteSizes(c, 0, {both.rank()}, both) : absl::OkStatus();
}

// As in TensorFlow, axes that are 1 on both sides are listed too, unless the shapes are equal.
absl::Status BroadcastAxes(ShapeContext& c) {
  HR_ASSIGN_OR_RETURN(const auto shapes, SpelledBroadcast(c));
  for (int i = 0; i < 2; ++i) {
    c.set_output(i, Shape::OfRank(1));
    if (!shapes[0].known() || !shapes[1].known()) continue;
    Ints axes;
    const int rank = shapes[2].rank(), added = rank - shapes[i].rank();
    for (int axis = 0; shapes[0] != shapes[1] && axis < rank; ++axis) {
      if (axis < added || shapes[i][axis - added] == 1) axes.push_back(axis);
    }
    c.set_value(i, FromInts(c.output_type(i), {std::ssize(axes)}, axes));
  }
  return absl::OkStatus();
}

Op OfTwoShapes(std::string_view name, std::string_view outputs) {
  return Op(name, absl::StrCat("s0: T, s1: T -> ", outputs)).Type("T", kIndexTypes, kInt32).DecidedBy({"s0", "s1"});
}

const RegisteredOp kBroadcastArgs = OfTwoShapes("BroadcastArgs", "r0: T").ShapesRule(BroadcastShape);
const RegisteredOp kBroadcastGradientArgs =
    OfTwoShapes("BroadcastGradientArgs", "r0: T, r1: T").ShapesRule(BroadcastAxes);

// Where each of several shapes starts, once they are concatenated.
absl::Status ConcatOffsets(ShapeContext& c) {
  HR_ASSIGN_OR_RETURN(const Shape length, CommonShape(c, 1, c.num_inputs()));
  HR_REQUIRE(length.CouldBe({Dim()}), "each shape must be a vector, but they have shape ", length);
  HR_ASSIGN_OR_RETURN(const std::optional<int> axis, AxisInput(c, 0, static_cast<int>(length.dim(0).size())));
  bool known = true;
  for (int i = 1; i < c.num_inputs(); ++i) known &= c.value(i) != nullptr;
  Shape others = Shape::Unknown();
  Dim start = 0;
  for (int i = 0; i < c.num_outputs(); ++i) {
    c.set_output(i, {length.dim(0)});
    HR_ASSIGN_OR_RETURN(const Shape shape, c.SpelledShape(i + 1));
    if (!axis) continue;
    const std::optional<Shape> merged = Merge(others, Shape(shape).Set(*axis, Dim()));
    HR_REQUIRE(merged, "cannot concatenate shapes ", others, " and ", shape, " along axis ", *axis);
    others = *merged;
    if (!known) continue;
    Ints offset(length[0], 0);
    offset[*axis] = start.size();
    HR_RETURN_IF_ERROR(PartialInts::WriteSizes(c, i, length, Shape(offset)));
    start = start + shape.dim(*axis);
  }
  return absl::OkStatus();
}

const RegisteredOp kConcatOffset =
    Op("ConcatOffset", "concat_dim: int32, shape: N * shape_type -> offset: N * shape_type")
        .Type("shape_type", kIndexTypes, kInt32)
        .DecidedBy({"concat_dim", "shape"})
        .ShapesRule(ConcatOffsets);

Grads ReshapeBack(const GradContext& g) { return {Reshape(g.dy(), ShapeOf(g.input(0)))}; }

// The name that remains of `whole` once all that `part` has is cancelled out, if that is just one.
Dim LeftOver(Shape whole, const Shape& part) {
  Dim divisor = 1, size = 1, name = 1;
  for (int axis = 0; axis < part.rank(); ++axis) {
    const Dim dim = part.dim(axis);
    int same = 0;
    while (same < whole.rank() && !(dim.named() && whole.dim(same).name() == dim.name())) ++same;
    if (same < whole.rank()) {
      whole.Erase(same);
    } else {
      divisor = divisor * dim;
    }
  }
  for (int axis = 0; axis < whole.rank(); ++axis) {
    Dim& product = whole.dim(axis).known() ? size : name;
    product = product * whole.dim(axis);
  }
  return name.named() && size.size() > 0 && size.size() == divisor.size() ? name : Dim();
}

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
  Shape shape = PartialInts::WithNames(c, 1, Shape(*sizes));
  if (open >= 0 && product.known()) shape.Set(open, count / product.size());
  if (open >= 0 && c.input(0).has_names())
    shape.Set(open, LeftOver(c.input(0), Shape(shape).Erase(open)).Or(shape.dim(open)));
  HR_REQUIRE(Dim(shape.num_elements()).CouldBe(c.input(0).num_elements()), "cannot reshape a tensor of shape ",
             c.input(0), ", with ", c.input(0).num_elements(), " elements, to [", absl::StrJoin(*sizes, ", "), "]");
  return shape;
}

const RegisteredOp kReshape = Op("Reshape", "tensor: T, shape: Tshape -> output: T")
                                  .Type("Tshape", kIndexTypes, kInt32)
                                  .DecidedBy({"shape"})
                                  .With(Rearranges)
                                  .ShapeRule(ReshapeShape)
                                  .With(IsView)
                                  .Cpu(ViewOfInput)
                                  .Gradient(ReshapeBack);

const RegisteredOp kExpandDims = Op("ExpandDims", "input: T, dim: Tdim -> output: T")
                                     .Type("Tdim", kIndexTypes, kInt32)
                                     .DecidedBy({"dim"})
                                     .With(Rearranges)
                                     .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
                                       const int rank = c.input(0).has_rank() ? c.input(0).rank() + 1 : -1;
                                       HR_ASSIGN_OR_RETURN(const std::optional<int> axis, AxisInput(c, 1, rank));
                                       return axis ? Shape(c.input(0)).Insert(*axis, 1) : Shape::OfRank(rank);
                                     })
                                     .With(IsView)
                                     .Cpu(ViewOfInput)
                                     .Gradient(ReshapeBack);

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
                                  .With(IsView)
                                  .Cpu(ViewOfInput)
                                  .Gradient(ReshapeBack);

// A wider element takes the place of the last axis, and narrower ones get a new axis.
absl::StatusOr<Shape> BitcastShape(ShapeContext& c) {
  const int from = SizeOf(c.input_type(0)), to = SizeOf(c.output_type());
  Shape shape = c.input(0);
  if (from >= to) return from == to ? shape : shape.Append(from / to);
  HR_REQUIRE(shape.rank() != 0 && shape.dim(-1).CouldBe(to / from), "the last axis of shape ", shape, " must hold the ",
             to / from, " elements of ", c.input_type(0), " that make one ", c.output_type());
  return shape.Sub(0, -1);
}

const RegisteredOp kBitcast =
    Op("Bitcast", "input: T -> output: type")
        .Type("T", kNumbers | kQuantized)
        .Type("type", kNumbers | kQuantized)
        .ShapeRule(BitcastShape)
        .NoGradient()
        .Cpu([](PrepareContext& c) -> Kernel {
          return [bytes = c.output().num_elements() * SizeOf(c.output_type())](RunContext& run) {
            std::memcpy(run.output(), run.input(0), bytes);
            return absl::OkStatus();
          };
        });

}  // namespace
}  // namespace hr::ops
