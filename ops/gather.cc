// Ops that pick slices by index.
#include "core/dispatch.h"
#include "ops/common.h"
#include "ops/indices.h"
#include "ops/shape_math.h"

namespace hr::ops {
namespace {

// Fills the output's `count` slices, each from the slice of input 0 that `source` numbers.
template <class Source>
void CopySlices(RunContext& run, DType dtype, int64_t count, int64_t length, Source source) {
  const int64_t bytes = length * SizeOf(dtype);
  const auto copy = [&](int64_t begin, int64_t end, int) {
    for (int64_t i = begin; i < end; ++i)
      CopyElements(dtype, run.input<char>(0) + source(i) * bytes, run.output<char>() + i * bytes, length);
  };
  // Strings allocate, and so may throw, which a pool thread must not.
  if (dtype == kString) return copy(0, count, 0);
  run.ParallelFor(count, 40 + bytes / 8, copy);
}

absl::StatusOr<int> BatchAxes(const NodeContext& c) {
  const int64_t given = c.attr<int64_t>("batch_dims");
  const int rank = c.input(1).rank();
  HR_REQUIRE(given >= -rank && given <= rank, "attr 'batch_dims' is ", given, " for indices of shape ", c.input(1));
  return static_cast<int>(given < 0 ? given + rank : given);
}

absl::StatusOr<Shape> GatherShape(ShapeContext& c) {
  const Shape &params = c.input(0), &indices = c.input(1);
  HR_RETURN_IF_ERROR(c.RequireMinRank(0, 1));
  HR_ASSIGN_OR_RETURN(const std::optional<int> axis, AxisInput(c, 2, params.rank()));
  if (!axis || !indices.has_rank()) return Shape::Unknown();
  HR_ASSIGN_OR_RETURN(const int batch, BatchAxes(c));
  std::optional<Shape> shape = Merge(params.Sub(0, batch), indices.Sub(0, batch));
  HR_REQUIRE(batch <= *axis && shape, "shapes ", params, " and ", indices, " do not share ", batch,
             " batch axes before axis ", *axis);
  return shape->Append(params.Sub(batch, *axis)).Append(indices.Sub(batch)).Append(params.Sub(*axis + 1));
}

absl::StatusOr<Kernel> PrepareGather(PrepareContext& c) {
  const AroundAxis params(c.input(0), KnownAxis(c, 2, c.input(0).rank()));
  const int64_t batches = c.input(1).Sub(0, BatchAxes(c).value()).num_elements();
  const int64_t picks = c.input(1).num_elements() / batches, per_batch = params.outer / batches;
  return Dispatch<IndexTypes>(c.input_type(1), [&]<class Index>() -> Kernel {
    return [=, dtype = c.output_type()](RunContext& run) {
      const Index* indices = run.input<Index>(1);
      HR_RETURN_IF_ERROR(CheckIndices(indices, batches * picks, {params.length}));
      CopySlices(run, dtype, params.outer * picks, params.inner, [&](int64_t i) -> int64_t {
        if (params.outer == 1) return indices[i];
        const int64_t outer = i / picks;
        return outer * params.length + indices[outer / per_batch * picks + i % picks];
      });
      return absl::OkStatus();
    };
  });
}

Grads RowsGradient(const GradContext& g) {
  const Value shape = ShapeOf(g.input(0)), indices = g.input(1);
  if (indices.shape().rank() == 1) return {Grad(g.dy(), indices, shape)};
  return {Grad(Reshape(g.dy(), Concat({Stack({Product(ShapeOf(indices))}), From(shape, 1)}, 0)), Flat(indices), shape)};
}

// Sees the params as [batches, outer, length, inner], and sums over the picks of all batches at once.
Grads GatherGradient(const GradContext& g) {
  const Value params = g.input(0), indices = g.input(1), axis = AxisOf(params, g.input(2));
  if (StaticInts(axis) == Ints{0}) return RowsGradient(g);
  const int64_t given = g.attr<int64_t>("batch_dims");
  const Operand batch_axes = given < 0 ? Operand(RankOf(indices) + given) : Operand(given);
  const Value shape = ShapeOf(params), length = Gather(shape, axis);
  const Value batches = Product(Stretch(shape, 0, batch_axes)), outer = Product(Stretch(shape, batch_axes, axis));
  const Value inner = Product(Stretch(shape, axis + 1, RankOf(params)));
  const Value picks = Product(Stretch(ShapeOf(indices), batch_axes, RankOf(indices)));
  const Value starts = ExpandDims(Cast(Iota(batches) * length, indices.dtype()), 1);
  const Value segments = Reshape(indices, Stack({batches, picks})) + starts;
  const Value picked = Transpose(Reshape(g.dy(), Stack({batches, outer, picks, inner})), {0, 2, 1, 3});
  const Value sums = Build("UnsortedSegmentSum", {picked, segments, batches * length});
  return {Reshape(Transpose(Reshape(sums, Stack({batches, length, outer, inner})), {0, 2, 1, 3}), shape)};
}

const RegisteredOp kGatherV2 = Op("GatherV2", "params: Tparams, indices: Tindices, axis: Taxis -> output: Tparams")
                                   .Type("Tindices", kIndexTypes)
                                   .Type("Taxis", kIndexTypes)
                                   .Optional("batch_dims", int64_t{0})
                                   .DecidedBy({"axis"})
                                   .With(Rearranges)
                                   .ShapeRule(GatherShape)
                                   .Cpu(PrepareGather)
                                   .Gradient(GatherGradient);

const RegisteredOp kGather =
    Op("Gather", "params: Tparams, indices: Tindices -> output: Tparams")
        .Type("Tindices", kIndexTypes)
        .Optional("validate_indices", true)
        .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
          HR_RETURN_IF_ERROR(c.RequireMinRank(0, 1));
          return Shape(c.input(1)).Append(c.input(0).Sub(1));
        })
        .Lower([](Rewrite& r) {
          return Values{r.Add("GatherV2", {r.input(0), r.input(1), r.Constant(Tensor::Scalar(0))})};
        })
        .Gradient(RowsGradient);

absl::StatusOr<Shape> GatherNdShape(ShapeContext& c) {
  HR_RETURN_IF_ERROR(c.RequireMinRank(0, 1));
  HR_RETURN_IF_ERROR(c.RequireMinRank(1, 1));
  const Dim depth = c.input(1).dim(-1);
  if (!depth.known() || !c.input(0).has_rank()) return Shape::Unknown();
  HR_REQUIRE(depth.size() <= c.input(0).rank(), "indices of ", depth, " coordinates are too long for shape ",
             c.input(0));
  return c.input(1).Sub(0, -1).Append(c.input(0).Sub(depth.size()));
}

absl::StatusOr<Kernel> PrepareGatherNd(PrepareContext& c) {
  const int depth = c.input(1)[-1];
  const int64_t count = c.input(1).Sub(0, -1).num_elements(), length = c.input(0).Sub(depth).num_elements();
  return Dispatch<IndexTypes>(c.input_type(1), [&]<class Index>() -> Kernel {
    return [=, dtype = c.output_type(), limits = c.input(0).Sub(0, depth)](RunContext& run) {
      const Index* indices = run.input<Index>(1);
      HR_RETURN_IF_ERROR(CheckIndices(indices, count, limits));
      CopySlices(run, dtype, count, length, [&](int64_t i) { return SliceNumber(indices, i, limits); });
      return absl::OkStatus();
    };
  });
}

Grads GatherNdGradient(const GradContext& g) {
  const Value indices = g.input(1), shape = ShapeOf(g.input(0));
  if (indices.shape().rank() == 2 && indices.shape()[1] == 1) return {Grad(g.dy(), Flat(indices), shape)};
  // A vector is one index here, but a list of them to ScatterNd.
  const auto listed = [&](Value x) { return indices.shape().rank() > 1 ? x : ExpandDims(x, 0); };
  return {Build("ScatterNd", {listed(indices), listed(g.dy()), Cast(shape, indices.dtype())})};
}

const RegisteredOp kGatherNd = Op("GatherNd", "params: Tparams, indices: Tindices -> output: Tparams")
                                   .Type("Tindices", kIndexTypes)
                                   .ShapeRule(GatherNdShape)
                                   .Cpu(PrepareGatherNd)
                                   .Gradient(GatherNdGradient);

}  // namespace
}  // namespace hr::ops
