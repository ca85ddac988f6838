// Ops that pick slices by index.
#include "core/dispatch.h"
#include "ops/common.h"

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

// Each index has one coordinate for each of `limits`.
template <class Index>
absl::Status CheckIndices(const Index* indices, int64_t count, const Shape& limits) {
  for (int64_t i = 0; i < count; ++i) {
    for (const int64_t limit : limits.sizes()) {
      const int64_t index = *indices++;
      HR_REQUIRE(index >= 0 && index < limit, "index ", index, " is out of range: indices[", i, "] is not in [0, ",
                 limit, ")");
    }
  }
  return absl::OkStatus();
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
  HR_REQUIRE(batch <= *axis && params.Sub(0, batch).CouldBe(indices.Sub(0, batch)), "shapes ", params, " and ", indices,
             " do not share ", batch, " batch axes before axis ", *axis);
  return params.Sub(0, *axis).Append(indices.Sub(batch)).Append(params.Sub(*axis + 1));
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

const RegisteredOp kGatherV2 = Op("GatherV2", "params: Tparams, indices: Tindices, axis: Taxis -> output: Tparams")
                                   .Type("Tindices", kIndexTypes)
                                   .Type("Taxis", kIndexTypes)
                                   .Optional("batch_dims", int64_t{0})
                                   .DecidedBy({"axis"})
                                   .With(Rearranges)
                                   .ShapeRule(GatherShape)
                                   .Cpu(PrepareGather);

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
        });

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
      CopySlices(run, dtype, count, length, [&](int64_t i) {
        int64_t slice = 0;
        for (int axis = 0; axis < depth; ++axis) slice = slice * limits[axis] + indices[i * depth + axis];
        return slice;
      });
      return absl::OkStatus();
    };
  });
}

const RegisteredOp kGatherNd = Op("GatherNd", "params: Tparams, indices: Tindices -> output: Tparams")
                                   .Type("Tindices", kIndexTypes)
                                   .ShapeRule(GatherNdShape)
                                   .Cpu(PrepareGatherNd);

}  // namespace
}  // namespace hr::ops
