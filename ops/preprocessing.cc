// Ops with which preprocessing turns values into small numbers: distinct slices, and quantile buckets.
#include <algorithm>
#include <optional>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "ops/shape_math.h"
#include "ops/sparse.h"

namespace hr::ops {
namespace {

// The axis is a vector, which may be empty if `x` is a vector too.
absl::StatusOr<std::optional<int>> UniqueAxis(const NodeContext& c) {
  const Shape &x = c.input(0), &axis = c.input(1);
  HR_REQUIRE(axis.CouldBe({0}) || axis.CouldBe({1}), "'axis' must be a vector of one axis or none, but has shape ",
             axis);
  if (axis.num_elements() != 0) return axis.known() ? AxisInput(c, 1, x.rank()) : std::nullopt;
  HR_REQUIRE(x.CouldBe({Dim()}), "without an axis, 'x' must be a vector, but it has shape ", x);
  return 0;
}

absl::Status DistinctShapes(ShapeContext& c) {
  HR_ASSIGN_OR_RETURN(const std::optional<int> axis, UniqueAxis(c));
  const Shape& x = c.input(0);
  c.set_output(0, axis ? Shape(x).Set(*axis, Dim()) : Shape::OfRank(x.rank()));
  c.set_output(1, {axis ? x.dim(*axis) : Dim()});
  if (c.num_outputs() > 2) c.set_output(2, Shape::OfRank(1));
  return absl::OkStatus();
}

// Takes equal elements as equal numbers. Gives the place of the first slice of each kind, each slice's kind, and how
// many there are of each.
absl::StatusOr<Kernel> PrepareDistinctSlices(PrepareContext& c) {
  HR_ASSIGN_OR_RETURN(const std::optional<int> axis, UniqueAxis(c));
  return [around = AroundAxis(c.input(0), axis.value_or(0))](RunContext& run) {
    const int64_t width = around.outer * around.inner;
    Ints slices(around.length * width), firsts, counts;
    absl::flat_hash_map<Index, int64_t> kinds;
    for (int64_t i = 0; i < around.length; ++i) {
      for (int64_t outer = 0; outer < around.outer && width > 0; ++outer) {
        std::copy_n(run.input<int64_t>(0) + (outer * around.length + i) * around.inner, around.inner,
                    slices.begin() + i * width + outer * around.inner);
      }
      const auto [kind, is_new] = kinds.try_emplace(Index(slices).subspan(i * width, width), std::ssize(firsts));
      if (is_new) {
        firsts.push_back(i);
        counts.push_back(0);
      }
      ++counts[kind->second];
      run.output<int64_t>(1)[i] = kind->second;
    }
    HR_RETURN_IF_ERROR(EmitInts(run, 0, kInt64, firsts));
    return EmitInts(run, 2, kInt64, counts);
  };
}

const RegisteredOp kDistinctSlices =
    Op("_DistinctSlices", "x: int64, axis: Taxis -> firsts: int64, idx: int64, count: int64")
        .DecidedBy({"axis"})
        .ShapesRule([](ShapeContext& c) {
          HR_RETURN_IF_ERROR(DistinctShapes(c));
          c.set_output(0, Shape::OfRank(1));
          return absl::OkStatus();
        })
        .Cpu(PrepareDistinctSlices);

Values LowerDistinct(Rewrite& r) {
  const Value x = r.input(0), numbers = BuildAll("Unique", {Flat(x)}, {{"out_idx", kInt64}})[1];
  Values outputs = BuildAll("_DistinctSlices", {Reshape(numbers, ShapeOf(x)), r.input(1)});
  outputs.resize(r.node().num_outputs());
  outputs[0] = Gather(x, outputs[0], Sum(r.input(1)));
  for (size_t i = 1; i < outputs.size(); ++i) outputs[i] = Cast(outputs[i], r.attr<DType>("out_idx"));
  return outputs;
}

// Equal slices share the gradient.
Grads DistinctGradient(const GradContext& g) {
  const Value kinds = g.output(1), axis = AxisOf(g.input(0), Sum(g.input(1)));
  const Value counts = Cast(Gather(BackToRows(OnesLike(kinds), kinds, kinds), kinds), g.dy().dtype());
  const Value along = Select(Equal(Iota(RankOf(g.input(0))), axis), -1, 1);
  return {Gather(g.dy(), kinds, axis) / Reshape(counts, along)};
}

Op Distinct(std::string_view name, std::string_view more_outputs) {
  return Op(name, absl::StrCat("x: T, axis: Taxis -> y: T, idx: out_idx", more_outputs))
      .Type("T", kReals | DTypeSet{kBool, kString})
      .Type("Taxis", kIndexTypes, kInt64)
      .Type("out_idx", kIndexTypes, kInt32)
      .DecidedBy({"axis"})
      .ShapesRule(DistinctShapes)
      .Lower(LowerDistinct)
      .Gradient(DistinctGradient);
}

const RegisteredOp kUniqueV2 = Distinct("UniqueV2", "");
const RegisteredOp kUniqueWithCountsV2 = Distinct("UniqueWithCountsV2", ", count: out_idx");

// A value's bucket is the first whose boundary is not below it, or else the last.
const RegisteredOp kBoostedTreesBucketize =
    Op("BoostedTreesBucketize",
       "float_values: num_features * float32, bucket_boundaries: num_features * float32 -> "
       "buckets: num_features * int32")
        .ShapesRule([](ShapeContext& c) -> absl::Status {
          for (int i = 0; i < c.num_outputs(); ++i) {
            HR_ASSIGN_OR_RETURN(const Shape values, c.WithRank(i, 1));
            HR_RETURN_IF_ERROR(c.RequireRank(c.num_outputs() + i, 1));
            c.set_output(i, values);
          }
          return absl::OkStatus();
        })
        .Lower([](Rewrite& r) {
          const int count = r.node().num_outputs();
          Values buckets(count);
          for (int i = 0; i < count; ++i) {
            const Value inner = Between(r.input(count + i), 0, -1);
            buckets[i] = Flat(Build("LowerBound", {ExpandDims(inner, 0), ExpandDims(r.input(i), 0)}));
          }
          return buckets;
        });

}  // namespace
}  // namespace hr::ops
