// Reductions over the entries of a sparse tensor. The elements that it leaves out take no part.
#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ops/shape_math.h"
#include "ops/sparse.h"

namespace hr::ops {
namespace {

constexpr std::string_view kInputs = "input_indices: int64, input_values: T, input_shape: int64, reduction_axes: int32";

// For each axis, whether it is reduced.
absl::StatusOr<std::vector<bool>> ReducedAxes(const Ints& axes, int64_t rank) {
  HR_REQUIRE(rank <= Shape::kMaxRank, "no tensor has rank ", rank);
  std::vector<bool> reduced(rank);
  for (const int64_t given : axes) {
    HR_ASSIGN_OR_RETURN(const int axis, CheckAxis(given, static_cast<int>(rank)));
    reduced[axis] = true;
  }
  return reduced;
}

// Appends the numbers that belong to the axes that stay. `filler` stands for the others, if it is given.
void Project(Index numbers, const std::vector<bool>& reduced, std::optional<int64_t> filler, Ints& result) {
  for (size_t axis = 0; axis < reduced.size(); ++axis) {
    if (!reduced[axis] || filler) result.push_back(reduced[axis] ? filler.value_or(0) : numbers[axis]);
  }
}

std::optional<int64_t> IfKept(const NodeContext& c, int64_t filler) {
  return c.attr<bool>("keep_dims") ? std::optional(filler) : std::nullopt;
}

absl::StatusOr<Shape> ReducedShape(ShapeContext& c) {
  HR_ASSIGN_OR_RETURN(const SparseSizes sizes, CheckSparse(c));
  HR_REQUIRE(c.input(3).rank() <= 1, "'reduction_axes' must be a scalar or a vector, but has shape ", c.input(3));
  HR_ASSIGN_OR_RETURN(Shape shape, c.SpelledShape(2));
  const std::optional<Ints> axes = c.ints(3);
  if (!axes || !sizes.rank.known()) return Shape::Unknown();
  HR_ASSIGN_OR_RETURN(const std::vector<bool> reduced, ReducedAxes(*axes, sizes.rank.size()));
  if (!shape.has_rank()) shape = Shape::OfRank(static_cast<int>(reduced.size()));
  Ints result;
  Project(shape.sizes(), reduced, IfKept(c, 1), result);
  return Shape(result);
}

absl::StatusOr<Kernel> PrepareGroups(PrepareContext& c) {
  const Sparse x(c);
  HR_ASSIGN_OR_RETURN(const std::vector<bool> reduced, ReducedAxes(KnownInts(c, 3), x.rank()));
  Ints shape;
  Project(KnownInts(c, 2), reduced, IfKept(c, 1), shape);
  return [x, reduced, shape, filler = IfKept(c, 0)](RunContext& run) {
    HR_RETURN_IF_ERROR(x.CheckBounds(run));
    const int64_t rank = std::ssize(shape);
    Ints keys, distinct;
    for (int64_t i = 0; i < x.count(); ++i) Project(x.index(run, i), reduced, filler, keys);
    int64_t count = 0;
    for (const int64_t i : SortedRows(keys.data(), x.count(), rank)) {
      const Index key = Index(keys).subspan(i * rank, rank);
      if (count == 0 || key != Index(distinct).last(rank)) {
        distinct.insert(distinct.end(), key.begin(), key.end());
        ++count;
      }
      run.output<int64_t>(1)[i] = count - 1;
    }
    HR_RETURN_IF_ERROR(run.AllocateOutput(0, kInt64, {count, rank}));
    std::ranges::copy(distinct, run.output<int64_t>(0));
    std::ranges::copy(shape, run.output<int64_t>(2));
    return absl::OkStatus();
  };
}

Op Reducing(std::string_view name, std::string_view outputs) {
  return Op(name, absl::StrCat(kInputs, " -> ", outputs))
      .Optional("keep_dims", false)
      .DecidedBy({"input_shape", "reduction_axes"});
}

absl::Status SparseShapes(ShapeContext& c) {
  HR_ASSIGN_OR_RETURN(const Shape shape, ReducedShape(c));
  SetSparse(c, {Dim(), shape.rank()});
  return absl::OkStatus();
}

// The indices and the shape of a reduction, and for each entry the place of its result.
const RegisteredOp kSparseGroups = Reducing("_SparseGroups", "indices: int64, groups: int64, shape: int64")
                                       .ShapesRule([](ShapeContext& c) {
                                         HR_RETURN_IF_ERROR(SparseShapes(c));
                                         c.set_output(1, {c.input(1).dim(0)});
                                         return absl::OkStatus();
                                       })
                                       .Cpu(PrepareGroups);

Values Reduced(Rewrite& r, bool largest) {
  Values parts = BuildAll("_SparseGroups", r.node().inputs(), AttrsNamed(r.node(), {"keep_dims"}));
  if (largest) {
    // The unsorted op would turn a maximum of minus infinity into the lowest finite number.
    const Values sorted = BuildAll("TopKV2", {-parts[1], At(ShapeOf(parts[1]), 0)});
    parts[1] = Build("SegmentMax", {Gather(r.input(1), sorted[1]), -sorted[0]});
  } else {
    parts[1] = BackToRows(r.input(1), parts[1], parts[0]);
  }
  return parts;
}

// Entries that equal the maximum share its gradient.
Grads ReductionGradient(const GradContext& g, bool largest) {
  const int output = g.node().num_outputs() > 1 ? 1 : 0;
  const Value rank = At(ShapeOf(g.input(2)), 0), axes = Build("FloorMod", {Flat(g.input(3)), rank});
  const Value kept = Equal(Build("UnsortedSegmentSum", {OnesLike(axes), axes, rank}), 0);
  Value places = Linear(Select(kept, g.input(0), 0), Select(kept, g.input(2), 1));
  if (output == 1) {
    const Value distinct = Build("Unique", {places});
    const Value sorted = -Build("TopKV2", {-distinct, At(ShapeOf(distinct), 0)});
    places = Flat(Build("LowerBound", {ExpandDims(sorted, 0), ExpandDims(places, 0)}));
  }
  const Value dy = Flat(g.dy(output));
  if (!largest) return {{}, Gather(dy, places)};
  const Value chosen = Cast(Equal(g.input(1), Gather(Flat(g.output(output)), places)), dy.dtype());
  return {{}, chosen * Gather(dy / Maximum(BackToRows(chosen, places, dy), 1), places)};
}

Op Reduction(std::string_view name, std::string_view outputs, bool largest) {
  return Reducing(name, outputs).Type("T", largest ? kReals : kNumbers).Gradient([largest](const GradContext& g) {
    return ReductionGradient(g, largest);
  });
}

Op ToSparse(std::string_view name, bool largest) {
  return Reduction(name, "output_indices: int64, output_values: T, output_shape: int64", largest)
      .ShapesRule(SparseShapes)
      .Lower([largest](Rewrite& r) { return Reduced(r, largest); });
}

Op ToDense(std::string_view name, bool largest) {
  return Reduction(name, "output: T", largest).ShapeRule(ReducedShape).Lower([largest](Rewrite& r) {
    const Values parts = Reduced(r, largest);
    return Values{Build("SparseToDense", {parts[0], parts[2], parts[1], 0})};
  });
}

const RegisteredOp kReductions[] = {
    ToDense("SparseReduceSum", /*largest=*/false),
    ToDense("SparseReduceMax", /*largest=*/true),
    ToSparse("SparseReduceSumSparse", /*largest=*/false),
    ToSparse("SparseReduceMaxSparse", /*largest=*/true),
};

Value SumOfGroup(Value x, Value groups) { return Gather(BackToRows(x, groups, x), groups); }

// Along the last axis.
const RegisteredOp kSparseSoftmax =
    Op("SparseSoftmax", "sp_indices: int64, sp_values: T, sp_shape: int64 -> output: T")
        .Type("T", kFloats)
        .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
          HR_ASSIGN_OR_RETURN(const SparseSizes sizes, CheckSparse(c));
          return Shape({sizes.count});
        })
        .HalvesInFloat()
        .Lower([](Rewrite& r) {
          const Value x = r.input(1), groups = BuildAll("_SparseGroups", {r.input(0), x, r.input(2), -1})[1];
          const Value e = Exp(x - Gather(Build("UnsortedSegmentMax", {x, groups, CountOf(x)}), groups));
          return Values{e / SumOfGroup(e, groups)};
        })
        .Gradient([](const GradContext& g) {
          const Value rows = Build("FloorDiv", {Linear(g.input(0), g.input(2)), At(g.input(2), -1)});
          const Value groups = BuildAll("Unique", {rows})[1];
          return Grads{{}, g.output() * (g.dy() - SumOfGroup(g.dy() * g.output(), groups))};
        });

}  // namespace
}  // namespace hr::ops
