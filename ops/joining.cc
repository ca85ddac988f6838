// Ops that join tensors, or repeat one.
#include "ops/common.h"
#include "ops/copies.h"
#include "ops/shape_math.h"

namespace hr::ops {
namespace {

// The first `count` inputs become consecutive parts of the output along an axis.
absl::StatusOr<Kernel> JoinAlong(PrepareContext& c, int count, int axis) {
  const AroundAxis whole(c.output(), axis);
  Copies copies(c);
  if (count == 1) return copies.Gather(0, 0, {c.output().num_elements()}, {{1}}).Finish();
  int64_t offset = 0;
  for (int i = 0; i < count; ++i) {
    const int64_t length = c.input(i).num_elements() / whole.outer;
    copies.Add(i, 0, {whole.outer, length}, {{length, 1}}, {{whole.length * whole.inner, 1}, offset});
    offset += length;
  }
  return copies.Finish();
}

absl::StatusOr<Shape> ConcatShape(ShapeContext& c, int first, int axis_input) {
  const int end = first + c.num_inputs() - 1;
  int rank = -1;
  for (int i = first; i < end; ++i) rank = std::max(rank, c.input(i).rank());
  HR_REQUIRE(rank != 0, "scalars cannot be concatenated; use Pack");
  HR_ASSIGN_OR_RETURN(const std::optional<int> axis, AxisInput(c, axis_input, rank));
  Shape shape = Shape::OfRank(rank);
  if (!axis) return shape;
  Dim length = 0;
  for (int i = first; i < end; ++i) {
    const bool fits = !c.input(i).has_rank() || c.input(i).rank() == rank;
    const std::optional<Shape> merged = fits ? Merge(shape, Shape(c.input(i)).Set(*axis, Dim())) : std::nullopt;
    HR_REQUIRE(merged, "cannot concatenate along axis ", *axis, ": input ", i - first, " has shape ", c.input(i),
               ", where the others call for ", shape);
    shape = *merged;
    length = length + c.input(i).dim(*axis);
  }
  return shape.Set(*axis, length);
}

// A sparse gradient stays sparse, unless it is the rows that were joined.
Grads ConcatGradient(const GradContext& g) {
  const int64_t count = g.num_inputs() - 1;
  const Value axis = AxisOf(g.output(), g.input(-1));
  const int64_t known = StaticInts(axis).value_or(Ints{-1})[0];
  Operands sizes;
  for (int i = 0; i < count; ++i) {
    const Dim size = known >= 0 ? g.input(i).shape().dim(static_cast<int>(known)) : Dim();
    sizes.push_back(size.known() ? Operand(size.size()) : Operand(Gather(ShapeOf(g.input(i)), axis)));
  }
  const bool sparse = g.grad().sparse() && known > 0;
  const Values parts =
      BuildAll("SplitV", {sparse ? g.grad().values : g.dy(), Stack(sizes), axis}, {{"num_split", count}});
  if (parts.size() < count) return {};  // the split is faulty, and has said so
  Grads grads(count);
  for (int i = 0; i < count; ++i)
    grads[i] = sparse ? Grad(parts[i], g.grad().indices, ShapeOf(g.input(i))) : Grad(parts[i]);
  return grads;
}

const RegisteredOp kConcatV2 =
    Op("ConcatV2", "values: N * T, axis: Tidx -> output: T")
        .Type("Tidx", kIndexTypes, kInt32)
        .DecidedBy({"axis"})
        .With(Rearranges)
        .With(Splits([](const NodeContext& c, int axis) {
          return axis < KnownAxis(c, -1, c.output().rank()) ? BroadcastAxes(c, axis) : std::nullopt;
        }))
        .With(IndependentAlong(BroadcastAxes))
        .ShapeRule([](ShapeContext& c) { return ConcatShape(c, 0, -1); })
        .With(RunsOnGpu)
        .Cpu([](PrepareContext& c) { return JoinAlong(c, c.num_inputs() - 1, KnownAxis(c, -1, c.output().rank())); })
        .Gradient(ConcatGradient);

const RegisteredOp kConcat = Op("Concat", "concat_dim: int32, values: N * T -> output: T")
                                 .ShapeRule([](ShapeContext& c) { return ConcatShape(c, 1, 0); })
                                 .Lower([](Rewrite& r) {
                                   Values inputs = r.node().inputs();
                                   std::ranges::rotate(inputs, inputs.begin() + 1);
                                   return Values{r.Add("ConcatV2", std::move(inputs))};
                                 });

absl::StatusOr<Shape> PackShape(ShapeContext& c) {
  HR_ASSIGN_OR_RETURN(Shape shape, CommonShape(c, 0, c.num_inputs()));
  if (!shape.has_rank()) return shape;
  HR_ASSIGN_OR_RETURN(const int axis, CheckAxis(c.attr<int64_t>("axis"), shape.rank() + 1));
  return shape.Insert(axis, c.num_inputs());
}

const RegisteredOp kPack =
    Op("Pack", "values: N * T -> output: T")
        .Optional("axis", int64_t{0})
        .With(Rearranges)
        .With(IndependentAlong([](const NodeContext& c, int axis) {
          const int packed = CheckAxis(c.attr<int64_t>("axis"), c.output().rank()).value();
          return axis == packed ? std::nullopt : std::optional(Ints(c.num_inputs(), axis - (axis > packed ? 1 : 0)));
        }))
        .ShapeRule(PackShape)
        .With(RunsOnGpu)
        .Cpu([](PrepareContext& c) {
          return JoinAlong(c, c.num_inputs(), CheckAxis(c.attr<int64_t>("axis"), c.output().rank()).value());
        })
        .Gradient([](const GradContext& g) {
          const Values parts =
              BuildAll("Unpack", {g.dy()}, {{"num", int64_t{g.num_inputs()}}, {"axis", g.attr<int64_t>("axis")}});
          return Grads(parts.begin(), parts.end());
        });

absl::StatusOr<Shape> TileShape(ShapeContext& c) {
  HR_ASSIGN_OR_RETURN(Shape shape, OnePerAxis(c, 1));
  HR_ASSIGN_OR_RETURN(const Shape multiples, c.SpelledShape(1));
  for (int axis = 0; axis < shape.rank(); ++axis) shape.Set(axis, shape.dim(axis) * multiples.dim(axis));
  return shape;
}

absl::StatusOr<Kernel> PrepareTile(PrepareContext& c) {
  Ints sizes;
  Strided from;
  for (int axis = 0; const int64_t stride : Strides(c.input(0))) {
    const int64_t size = c.input(0)[axis];
    sizes.insert(sizes.end(), {c.output()[axis++] / size, size});
    from.strides.insert(from.strides.end(), {0, stride});
  }
  return Copies(c).Gather(0, 0, sizes, from).Finish();
}

// Each axis is split in two, the copy and the place within it, and the copies are summed.
Grads TileGradient(const GradContext& g) {
  const Value split = Reshape(g.dy(), Flat(Stack({Cast(g.input(1), kInt32), ShapeOf(g.input(0))}, 1)));
  return {Sum(split, Iota(RankOf(g.input(0))) * 2)};
}

const RegisteredOp kTile =
    Op("Tile", "input: T, multiples: Tmultiples -> output: T")
        .Type("Tmultiples", kIndexTypes, kInt32)
        .DecidedBy({"multiples"})
        .With(Rearranges)
        .With(IndependentAlong([](const NodeContext&, int axis) { return Ints{axis, kSpellsShape}; }))
        .ShapeRule(TileShape)
        .Cpu(PrepareTile)
        .Gradient(TileGradient);

absl::StatusOr<Shape> BroadcastToShape(ShapeContext& c) {
  HR_ASSIGN_OR_RETURN(Shape shape, c.SpelledShape(1));
  const std::optional<Shape> both = Broadcast(c.input(0), shape);
  HR_REQUIRE(both && both->CouldBe(shape), "cannot broadcast shape ", c.input(0), " to ", shape);
  return shape;
}

const RegisteredOp kBroadcastTo =
    Op("BroadcastTo", "input: T, shape: Tidx -> output: T")
        .Type("Tidx", kIndexTypes, kInt32)
        .DecidedBy({"shape"})
        .With(Rearranges)
        .With(Splits(BroadcastAxes))
        .With(IndependentAlong([](const NodeContext& c, int axis) {
          return Ints{std::max(-1, axis + c.input(0).rank() - c.output().rank()), kSpellsShape};
        }))
        .ShapeRule(BroadcastToShape)
        .With(RunsOnGpu)
        .Cpu([](PrepareContext& c) {
          return Copies(c).Gather(0, 0, c.output().sizes(), {BroadcastStrides(c.input(0), c.output().rank())}).Finish();
        })
        .Gradient([](const GradContext& g) { return Grads{Unbroadcast(g.dy(), g.input(0))}; });

}  // namespace
}  // namespace hr::ops
