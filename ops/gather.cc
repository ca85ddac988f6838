// Ops that pick slices by index.
#include <cstring>

#include "core/dispatch.h"
#include "graph/any_type.h"
#include "graph/prepare.h"
#include "graph/variables.h"
#include "ops/common.h"
#include "ops/gpu/primitives.h"
#include "ops/indices.h"
#include "ops/shape_math.h"

namespace hr::ops {
namespace {

constexpr DTypeSet kPickTypes = kIndexTypes | DTypeSet{kInt16};
using PickTypes = Joined<IndexTypes, internal::TypeList<int16_t>>;

// With a size that the compiler knows, a short slice takes a few instructions and no call.
template <int64_t kWord, class Source>
void CopyInWords(const char* slices, char* to, int64_t bytes, int64_t begin, int64_t end, Source source) {
  for (int64_t i = begin; i < end; ++i, to += bytes) {
    const char* slice = slices + source(i) * bytes;
    for (int64_t at = 0; at < bytes; at += kWord) std::memcpy(to + at, slice + at, kWord);
  }
}

// Fills the output's `count` slices, each from the slice of `from` that `source` numbers.
template <class Source>
void CopySlices(RunContext& run, DType dtype, const void* from, int64_t count, int64_t length, Source source) {
  const int64_t bytes = length * SizeOf(dtype);
  const auto copy = [&](int64_t begin, int64_t end, int) {
    const auto* slices = static_cast<const char*>(from);
    char* to = run.output<char>() + begin * bytes;
    if (dtype != kString && bytes <= 256 && bytes % 32 == 0)
      return CopyInWords<32>(slices, to, bytes, begin, end, source);
    if (dtype != kString && bytes <= 64 && bytes % 4 == 0) return CopyInWords<4>(slices, to, bytes, begin, end, source);
    for (int64_t i = begin; i < end; ++i, to += bytes) CopyElements(dtype, slices + source(i) * bytes, to, length);
  };
  // Strings allocate, and so may throw, which a pool thread must not.
  if (dtype == kString) return copy(0, count, 0);
  run.ParallelFor(count, 20 + bytes / 8, copy);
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
  if (QueueOf(c) != nullptr)
    return gpu::PrepareGather(c, gpu::In(0), {{params.length}, params.inner, params.outer, per_batch});
  return Dispatch<PickTypes>(c.input_type(1), [&]<class Index>() -> Kernel {
    return [=, dtype = c.output_type()](RunContext& run) {
      const Index* indices = run.input<Index>(1);
      const auto is_outside = [&](int64_t index) { return index < 0 || index >= params.length; };
      if (std::any_of(indices, indices + batches * picks, is_outside))
        return CheckIndices(indices, batches * picks, {params.length});
      if (params.outer == 1) {
        CopySlices(run, dtype, run.input(0), picks, params.inner,
                   [indices](int64_t i) -> int64_t { return indices[i]; });
        return absl::OkStatus();
      }
      CopySlices(run, dtype, run.input(0), params.outer * picks, params.inner, [&](int64_t i) -> int64_t {
        const int64_t outer = i / picks;
        return outer * params.length + indices[outer / per_batch * picks + i % picks];
      });
      return absl::OkStatus();
    };
  });
}

// The indices, in a type that the ops of a gradient take.
Value PicksOf(const GradContext& g) { return g.input(1).dtype() == kInt16 ? Cast(g.input(1), kInt32) : g.input(1); }

Grads RowsGradient(const GradContext& g) {
  const Value shape = ShapeOf(g.input(0)), indices = PicksOf(g);
  if (indices.shape().rank() == 1) return {Grad(g.dy(), indices, shape)};
  return {Grad(Reshape(g.dy(), Concat({Stack({Product(ShapeOf(indices))}), From(shape, 1)}, 0)), Flat(indices), shape)};
}

// How many batch axes a node has, as an operand for its gradient or its lowering.
Operand BatchAxesOf(const Node& node) {
  const int64_t given = node.attr<int64_t>("batch_dims");
  return given < 0 ? Operand(RankOf(node.inputs()[1]) + given) : Operand(given);
}

// Sees the params as [batches, outer, length, inner], and sums over the picks of all batches at once.
Value SumOfPicks(const GradContext& g, Value axis) {
  const Value shape = ShapeOf(g.input(0)), indices = PicksOf(g), length = Gather(shape, axis);
  const Operand batch_axes = BatchAxesOf(g.node());
  const Value batches = Product(Stretch(shape, 0, batch_axes)), outer = Product(Stretch(shape, batch_axes, axis));
  const Value inner = Product(Stretch(shape, axis + 1, Build("Size", {shape})));
  const Value picks = Product(Stretch(ShapeOf(indices), batch_axes, RankOf(indices)));
  const Value starts = ExpandDims(Cast(Iota(batches) * length, indices.dtype()), 1);
  const Value segments = Reshape(indices, Stack({batches, picks})) + starts;
  const Value picked = Transpose(Reshape(g.dy(), Stack({batches, outer, picks, inner})), {0, 2, 1, 3});
  const Value sums = Build("UnsortedSegmentSum", {picked, segments, batches * length});
  return Reshape(Transpose(Reshape(sums, Stack({batches, length, outer, inner})), {0, 2, 1, 3}), shape);
}

Grads GatherGradient(const GradContext& g) {
  const Value axis = AxisOf(g.input(0), g.input(2));
  return StaticInts(axis) == Ints{0} ? RowsGradient(g) : Grads{SumOfPicks(g, axis)};
}

bool AlongFirstAxis(const Node& node) {
  const TensorInfo& axis = InfoOf(node.inputs()[2]);
  return axis.has_value() && ToInts(axis.value) == Ints{0} && node.attr<int64_t>("batch_dims") == 0;
}

std::optional<Ints> GatheredAxes(const NodeContext& c, int axis) {
  const int batch = BatchAxes(c).value(), first = KnownAxis(c, 2, c.input(0).rank());
  const int picks = c.input(1).rank() - batch;
  if (axis < first) return Ints{axis, axis < batch ? axis : -1, -1};
  return axis < first + picks ? Ints{-1, axis - first + batch, -1} : Ints{axis - picks + 1, -1, -1};
}

const RegisteredOp kGatherV2 = Op("GatherV2", "params: Tparams, indices: Tindices, axis: Taxis -> output: Tparams")
                                   .Type("Tindices", kPickTypes)
                                   .Type("Taxis", kIndexTypes)
                                   .Optional("batch_dims", int64_t{0})
                                   .DecidedBy({"axis"})
                                   .With(Rearranges)
                                   .With(PicksRows(AlongFirstAxis))
                                   .With(IndependentAlong(GatheredAxes))
                                   .ShapeRule(GatherShape)
                                   .With(RunsOnGpu)
                                   .Cpu(PrepareGather)
                                   .Gradient(GatherGradient);

const RegisteredOp kGather =
    Op("Gather", "params: Tparams, indices: Tindices -> output: Tparams")
        .With(TakesQuantized)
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
  if (QueueOf(c) != nullptr) return gpu::PrepareGather(c, gpu::In(0), {c.input(0).Sub(0, depth), length});
  return Dispatch<PickTypes>(c.input_type(1), [&]<class Index>() -> Kernel {
    return [=, dtype = c.output_type(), limits = c.input(0).Sub(0, depth)](RunContext& run) {
      const Index* indices = run.input<Index>(1);
      HR_RETURN_IF_ERROR(CheckIndices(indices, count, limits));
      CopySlices(run, dtype, run.input(0), count, length, [&](int64_t i) { return SliceNumber(indices, i, limits); });
      return absl::OkStatus();
    };
  });
}

Grads GatherNdGradient(const GradContext& g) {
  const Value indices = PicksOf(g), shape = ShapeOf(g.input(0));
  if (indices.shape().rank() == 2 && indices.shape()[1] == 1) return {Grad(g.dy(), Flat(indices), shape)};
  // A vector is one index here, but a list of them to ScatterNd.
  const auto listed = [&](Value x) { return indices.shape().rank() > 1 ? x : ExpandDims(x, 0); };
  return {Build("ScatterNd", {listed(indices), listed(g.dy()), Cast(shape, indices.dtype())})};
}

std::optional<Ints> AlongIndices(const NodeContext& c, int axis) {
  return axis + 1 < c.input(1).rank() ? std::optional(Ints{-1, axis}) : std::nullopt;
}

const RegisteredOp kGatherNd = Op("GatherNd", "params: Tparams, indices: Tindices -> output: Tparams")
                                   .With(TakesQuantized)
                                   .Type("Tindices", kPickTypes)
                                   .With(IndependentAlong(AlongIndices))
                                   .ShapeRule(GatherNdShape)
                                   .With(RunsOnGpuIf([](const Node& node) {
                                     return gpu::HasFewCoordinates(node.inputs()[1].shape(), node.inputs()[0].shape());
                                   }))
                                   .Cpu(PrepareGatherNd)
                                   .Gradient(GatherNdGradient);

absl::StatusOr<Shape> ResourceGatherShape(ShapeContext& c) {
  HR_ASSIGN_OR_RETURN(const Node* variable, VariableInput(c, 0));
  const auto& declared = variable->attr<Shape>("shape");
  HR_REQUIRE(declared.rank() != 0 && variable->attr<DType>("dtype") == c.output_type(), "variable '", variable->name(),
             "' is ", variable->attr<DType>("dtype"), declared, ", and has no rows of ", c.output_type());
  if (c.attr<int64_t>("batch_dims") == 0) return Shape(c.input(1)).Append(declared.Sub(1));
  if (!c.input(1).has_rank()) return Shape::Unknown();
  HR_ASSIGN_OR_RETURN(const int batch, BatchAxes(c));
  HR_REQUIRE(!declared.has_rank() || batch < declared.rank(), "attr 'batch_dims' is ", batch, " for variable '",
             variable->name(), "' of shape ", declared);
  return Shape(c.input(1)).Append(declared.Sub(batch + 1));
}

// The kernel copies whole rows of a size that it knows.
bool GathersFromValue(const Node& node) {
  return node.attr<int64_t>("batch_dims") != 0 || !FindVariable(node.inputs()[0])->attr<Shape>("shape").Sub(1).known();
}

Values GatherFromValue(Rewrite& r) {
  return {Build("GatherV2", {ReadVariable(r.input(0)), r.input(1), BatchAxesOf(r.node())},
                AttrsNamed(r.node(), {"batch_dims"}))};
}

Grads ResourceGatherGradient(const GradContext& g) {
  if (g.attr<int64_t>("batch_dims") != 0) return {SumOfPicks(g, Build("Identity", {BatchAxesOf(g.node())}))};
  const Value shape = ShapeOf(g.input(0)), indices = Reshape(g.input(1), {-1});
  return {{Reshape(g.dy(), Concat({ShapeOf(indices), From(shape, 1)}, 0)), indices, shape}};
}

absl::StatusOr<Kernel> ResourceGatherOnGpu(PrepareContext& c, const Shape& shape) {
  HR_ASSIGN_OR_RETURN(gpu::LaunchList gather,
                      gpu::PrepareGather(c, gpu::Given(0), {shape.Sub(0, 1), shape.Sub(1).num_elements()}));
  return [shape, variable = BoundVariable(c, 0), gather = std::move(gather)](RunContext& run) -> absl::Status {
    HR_ASSIGN_OR_RETURN(const auto lock, variable.LockToRead(shape));
    return gather(run, {variable->value.raw()});
  };
}

absl::StatusOr<Kernel> PrepareResourceGather(PrepareContext& c) {
  const Shape& shape = FindVariable(c.node().inputs()[0])->attr<Shape>("shape");
  if (QueueOf(c) != nullptr) return ResourceGatherOnGpu(c, shape);
  return Dispatch<IndexTypes>(c.input_type(1), [&]<class Index>() -> Kernel {
    return [shape, variable = BoundVariable(c, 0), count = c.input(1).num_elements(),
            length = shape.Sub(1).num_elements()](RunContext& run) -> absl::Status {
      HR_ASSIGN_OR_RETURN(const auto lock, variable.LockToRead(shape));
      const Tensor& table = variable->value;
      const Index* indices = run.input<Index>(1);
      HR_RETURN_IF_ERROR(CheckIndices(indices, count, {table.shape()[0]}));
      // Python's signal handlers run when a stop is looked for, and must not find the lock taken.
      Stop never;
      internal::RunState state = Preparation::StateOf(run);
      state.stop = &never;
      RunContext locked(state);
      CopySlices(locked, table.dtype(), table.raw(), count, length, [&](int64_t i) -> int64_t { return indices[i]; });
      return absl::OkStatus();
    };
  });
}

const RegisteredOp kResourceGather =
    Op("ResourceGather", "resource: resource, indices: Tindices -> output: dtype")
        .With(TakesQuantized)
        .Type("Tindices", kIndexTypes)
        .Optional("batch_dims", int64_t{0})
        .Optional("validate_indices", true)
        .Stateful()
        .With(HasNoEffect)
        .With(IndependentAlong([](const NodeContext&, int axis) { return Ints{-1, axis}; }))
        .ShapeRule(ResourceGatherShape)
        .LowerIf(GathersFromValue, GatherFromValue)
        .With(RunsOnGpuIf(HasDeclaredShape))
        .Cpu(PrepareResourceGather)
        .Gradient(ResourceGatherGradient);

}  // namespace
}  // namespace hr::ops
