// Ops that take parts of a tensor.
#include "graph/infer.h"
#include "ops/common.h"
#include "ops/copies.h"
#include "ops/shape_math.h"

namespace hr::ops {
namespace {

absl::StatusOr<Shape> SliceShape(ShapeContext& c) {
  HR_RETURN_IF_ERROR(OnePerAxis(c, 1).status());
  HR_ASSIGN_OR_RETURN(const Shape input, OnePerAxis(c, 2));
  HR_ASSIGN_OR_RETURN(const std::optional<Ints> begins, PartialInts::Read(c, 1));
  HR_ASSIGN_OR_RETURN(const std::optional<Ints> sizes, PartialInts::Read(c, 2));
  Shape shape = PartialInts::WithNames(c, 2, Shape::OfRank(input.rank()));
  for (int axis = 0; sizes && axis < input.rank(); ++axis) {
    const int64_t given = begins && axis < begins->size() ? (*begins)[axis] : kUnknownElement;
    const bool begun = given != kUnknownElement || c.value(1) != nullptr;
    const int64_t begin = begun ? given : 0, size = (*sizes)[axis];
    if (size == kUnknownElement && !c.value(2)) continue;
    const bool known = input.dim(axis).known();
    HR_REQUIRE(begin >= 0 && size >= -1 && (!known || std::max<int64_t>(size, 0) <= input[axis] - begin),
               "a slice of size ", size, " from ", begin, " is out of range on axis ", axis, " of shape ", input);
    shape.Set(axis, size == -1 && begun && known ? input[axis] - begin : size);
    if (size == -1 && given == 0) shape.Set(axis, input.dim(axis));
  }
  return shape;
}

Grads SliceGradient(const GradContext& g) {
  const Value before = Cast(g.input(1), kInt32);
  const Value after = ShapeOf(g.input(0)) - ShapeOf(g.output()) - before;
  return {Build("Pad", {g.dy(), Stack({before, after}, 1)})};
}

const RegisteredOp kSlice =
    Op("Slice", "input: T, begin: Index, size: Index -> output: T")
        .Type("Index", kIndexTypes)
        .DecidedBy({"begin", "size"})
        .With(Rearranges)
        .With(IndependentAlong([](const NodeContext&, int axis) { return Ints{axis, -1, kSpellsShape}; }))
        .ShapeRule(SliceShape)
        .With(RunsOnGpu)
        .Cpu([](PrepareContext& c) {
          Strided from = {Strides(c.input(0))};
          for (int axis = 0; const int64_t begin : KnownInts(c, 1)) from.offset += begin * from.strides[axis++];
          return Copies(c).Gather(0, 0, c.output().sizes(), from).Finish();
        })
        .Gradient(SliceGradient);

// The outputs are consecutive parts of the input along an axis, which they may have lost.
absl::StatusOr<Kernel> SplitAlong(PrepareContext& c, int input, int axis) {
  const AroundAxis whole(c.input(input), axis);
  Copies copies(c);
  int64_t offset = 0;
  for (int i = 0; i < c.num_outputs(); ++i) {
    const int64_t length = c.output(i).num_elements() / whole.outer;
    copies.Gather(input, i, {whole.outer, length}, {{whole.length * whole.inner, 1}, offset});
    offset += length;
  }
  return copies.Finish();
}

Values AllDys(const GradContext& g) {
  Values dys(g.node().num_outputs());
  for (int i = 0; i < dys.size(); ++i) dys[i] = g.dy(i);
  return dys;
}

Value Rejoined(const GradContext& g, int axis_input) {
  const Value axis = g.input(axis_input);
  return Concat(AllDys(g), axis.shape().rank() == 0 ? axis : Reshape(axis, Ints()));
}

absl::StatusOr<Shape> SplitShape(ShapeContext& c) {
  const Shape& input = c.input(1);
  HR_REQUIRE(c.num_outputs() > 0, "attr 'num_split' must be at least 1");
  HR_ASSIGN_OR_RETURN(const std::optional<int> axis, AxisInput(c, 0, input.rank()));
  if (!axis) return Shape::OfRank(input.rank());
  HR_REQUIRE(!input.dim(*axis).known() || input[*axis] % c.num_outputs() == 0, "cannot split axis ", *axis,
             " of shape ", input, " evenly into ", c.num_outputs(), " parts");
  return Shape(input).Set(*axis, input.dim(*axis) / c.num_outputs());
}

const RegisteredOp kSplit =
    Op("Split", "split_dim: int32, value: T -> output: num_split * T")
        .DecidedBy({"split_dim"})
        .With(Rearranges)
        .With(IndependentAlong(BroadcastAxes))
        .ShapeRule(SplitShape)
        .With(RunsOnGpu)
        .Cpu([](PrepareContext& c) { return SplitAlong(c, 1, KnownAxis(c, 0, c.input(1).rank())); })
        .Gradient([](const GradContext& g) { return Grads{{}, Rejoined(g, 0)}; });

absl::Status SplitVShapes(ShapeContext& c) {
  const Shape& input = c.input(0);
  HR_REQUIRE(c.num_outputs() > 0 && c.input(1).CouldBe({c.num_outputs()}), "'size_splits' has shape ", c.input(1),
             " for ", c.num_outputs(), " outputs");
  HR_ASSIGN_OR_RETURN(const std::optional<int> axis, AxisInput(c, 2, input.rank()));
  Ints sizes(c.num_outputs(), -1);
  if (axis && c.value(1)) {
    sizes = KnownInts(c, 1);
    Dim total = 0;
    for (const int64_t size : sizes) total = total + std::max<int64_t>(size, 0);
    const int64_t open = std::ranges::count(sizes, -1), whole = input[*axis];
    HR_REQUIRE(std::ranges::min(sizes) >= -1 && open <= 1 &&
                   (whole < 0 || (open == 1 ? total.size() <= whole : total.size() == whole)),
               "the sizes ", c.value(1)->Preview(), " do not add up to axis ", *axis, " of shape ", input);
    if (whole >= 0) std::ranges::replace(sizes, -1, whole - total.size());
  }
  for (int i = 0; i < c.num_outputs(); ++i)
    c.set_output(i, axis ? Shape(input).Set(*axis, sizes[i]) : Shape::OfRank(input.rank()));
  return absl::OkStatus();
}

const RegisteredOp kSplitV =
    Op("SplitV", "value: T, size_splits: Tlen, split_dim: int32 -> output: num_split * T")
        .Type("Tlen", kIndexTypes | DTypeSet{kInt8}, kInt64)
        .DecidedBy({"size_splits", "split_dim"})
        .With(Rearranges)
        .With(IndependentElements)
        .ShapesRule(SplitVShapes)
        .With(RunsOnGpu)
        .Cpu([](PrepareContext& c) { return SplitAlong(c, 0, KnownAxis(c, 2, c.input(0).rank())); })
        .Gradient([](const GradContext& g) { return Grads{Rejoined(g, 2)}; });

absl::StatusOr<Shape> UnpackShape(ShapeContext& c) {
  if (!c.input(0).has_rank()) return Shape::Unknown();
  HR_ASSIGN_OR_RETURN(const int axis, CheckAxis(c.attr<int64_t>("axis"), c.input(0).rank()));
  HR_REQUIRE(c.input(0).dim(axis).CouldBe(c.num_outputs()), "cannot unpack axis ", axis, " of shape ", c.input(0),
             " into ", c.num_outputs(), " tensors");
  return Shape(c.input(0)).Erase(axis);
}

const RegisteredOp kUnpack =
    Op("Unpack", "value: T -> output: num * T")
        .Optional("axis", int64_t{0})
        .With(Rearranges)
        .With(IndependentAlong([](const NodeContext& c, int axis) {
          return Ints{axis + (axis >= CheckAxis(c.attr<int64_t>("axis"), c.input(0).rank()).value() ? 1 : 0)};
        }))
        .ShapeRule(UnpackShape)
        .With(RunsOnGpu)
        .Cpu([](PrepareContext& c) {
          return SplitAlong(c, 0, CheckAxis(c.attr<int64_t>("axis"), c.input(0).rank()).value());
        })
        .Gradient([](const GradContext& g) { return Grads{Stack(AllDys(g), g.attr<int64_t>("axis"))}; });

}  // namespace
}  // namespace hr::ops
