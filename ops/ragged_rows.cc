// Ops that make the rows of a ragged tensor: as ranges, or by picking them from another.
#include <algorithm>
#include <cmath>
#include <limits>
#include <type_traits>
#include <utility>
#include <vector>

#include "core/dispatch.h"
#include "ops/indices.h"
#include "ops/shape_math.h"
#include "ops/sparse.h"

namespace hr::ops {
namespace {

absl::Status CheckFits(int64_t total, DType splits_type) {
  HR_REQUIRE(splits_type == kInt64 || total <= std::numeric_limits<int32_t>::max(), total,
             " items are too many for int32 row splits");
  return absl::OkStatus();
}

template <class T>
absl::StatusOr<int64_t> RangeLength(T start, T limit, T delta) {
  HR_REQUIRE(delta != 0, "a delta is 0");
  if (delta > 0 ? limit <= start : limit >= start) return 0;
  constexpr int64_t kMost = int64_t{1} << 62;
  if constexpr (std::is_integral_v<T>) {
    const auto from = static_cast<uint64_t>(start), to = static_cast<uint64_t>(limit),
               by = static_cast<uint64_t>(delta);
    return std::min<uint64_t>(delta > 0 ? (to - from - 1) / by : (from - to - 1) / -by, kMost) + 1;
  } else {
    const T length = std::ceil((limit - start) / delta);
    HR_REQUIRE(length < static_cast<T>(kMost), "the range from ", start, " to ", limit, " by ", delta, " has no end");
    return static_cast<int64_t>(length);
  }
}

template <class T>
Kernel RangeKernel(const NodeContext& c) {
  const Ints steps = {c.input(0).rank(), c.input(1).rank(), c.input(2).rank()};
  return [steps, rows = c.output(0)[0] - 1, splits_type = c.output_type(0)](RunContext& run) -> absl::Status {
    const auto at = [&](int input, int64_t row) { return run.input<T>(input)[row * steps[input]]; };
    Ints splits(rows + 1, 0);
    for (int64_t row = 0; row < rows; ++row) {
      HR_ASSIGN_OR_RETURN(const int64_t length, RangeLength(at(0, row), at(1, row), at(2, row)));
      splits[row + 1] = (Dim(splits[row]) + length).size();
    }
    HR_RETURN_IF_ERROR(CheckFits(splits.back(), splits_type));
    FindConverter(kInt64, splits_type)(splits.data(), run.output(0), splits.size());
    HR_RETURN_IF_ERROR(run.AllocateOutput(1, kDTypeOf<T>, {splits.back()}));
    // Floats are added up step by step, to round as TensorFlow does.
    for (int64_t row = 0; row < rows; ++row) {
      T* values = run.output<T>(1);
      for (int64_t i = splits[row]; i < splits[row + 1]; ++i) {
        values[i] = i == splits[row] ? at(0, row) : values[i - 1] + at(2, row);
      }
    }
    return absl::OkStatus();
  };
}

absl::Status RangeShapes(ShapeContext& c) {
  Dim rows;
  bool scalars = true;
  for (int i = 0; i < 3; ++i) {
    if (c.input(i).rank() == 0) continue;
    HR_REQUIRE(c.input(i).CouldBe({rows}), "its inputs must be scalars, or vectors of one length, but have shapes ",
               c.input(0), ", ", c.input(1), " and ", c.input(2));
    rows = rows.Or(c.input(i).dim(0));
    scalars = false;
  }
  c.set_output(0, {scalars ? 2 : rows + 1});
  c.set_output(1, Shape::OfRank(1));
  return absl::OkStatus();
}

const RegisteredOp kRaggedRange =
    Op("RaggedRange", "starts: T, limits: T, deltas: T -> rt_nested_splits: Tsplits, rt_dense_values: T")
        .Type("T", kIndexTypes | DTypeSet{kBfloat16, kFloat, kDouble}, kInt32)
        .Type("Tsplits", kIndexTypes, kInt64)
        .ShapesRule(RangeShapes)
        .HalvesInFloat()
        .Cpu([](PrepareContext& c) {
          return Dispatch<Joined<FloatTypes, IndexTypes>>(c.input_type(0),
                                                          [&]<class T>() { return RangeKernel<T>(c); });
        })
        .NoGradient();

absl::Status GatherShapes(ShapeContext& c) {
  const int depth = c.num_inputs() - 2, splits = c.num_outputs() - 1;
  for (int i = 0; i < depth; ++i) HR_RETURN_IF_ERROR(c.RequireRank(i, 1));
  HR_RETURN_IF_ERROR(c.RequireMinRank(depth, 1));
  HR_REQUIRE(splits >= depth - 1, "attr 'OUTPUT_RAGGED_RANK' is too small for ", depth, " ragged axes");
  HR_RETURN_IF_ERROR(c.RequireRank(depth + 1, splits - depth + 1));
  for (int i = 0; i < splits; ++i) c.set_output(i, Shape::OfRank(1));
  c.set_output(splits, Shape(c.input(depth)).Set(0, Dim()));
  return absl::OkStatus();
}

// The splits that the axes of the indices, all but the first, turn into.
absl::StatusOr<std::vector<Ints>> UniformSplits(const Shape& shape) {
  std::vector<Ints> all;
  for (int axis = 1; axis < shape.rank(); ++axis) {
    HR_ASSIGN_OR_RETURN(Ints splits, Repeated(Dim(shape.Sub(0, axis).num_elements()) + 1, 0));
    for (size_t i = 1; i < splits.size(); ++i) splits[i] = splits[i - 1] + shape[axis];
    all.push_back(std::move(splits));
  }
  return all;
}

absl::StatusOr<Kernel> PrepareGather(PrepareContext& c) {
  const int depth = c.num_inputs() - 2;
  Ints lengths(depth + 1);
  for (int i = 0; i <= depth; ++i) lengths[i] = c.input(i)[0];
  return [depth, lengths, values = c.input(depth), dtype = c.input_type(depth), splits_type = c.input_type(0),
          shape = c.input(depth + 1), index_type = c.input_type(depth + 1)](RunContext& run) -> absl::Status {
    // Each picked row is one stretch at every depth.
    Ints begins = ReadInts(run, depth + 1, index_type, shape.num_elements()), ends = begins;
    HR_RETURN_IF_ERROR(CheckIndices(begins.data(), std::ssize(begins), {std::max<int64_t>(lengths[0] - 1, 0)}));
    for (int64_t& end : ends) ++end;
    HR_ASSIGN_OR_RETURN(std::vector<Ints> results, UniformSplits(shape));
    int64_t total = std::ssize(begins);
    for (int axis = 0; axis < depth; ++axis) {
      const Ints splits = ReadInts(run, axis, splits_type, lengths[axis]);
      HR_RETURN_IF_ERROR(CheckSplits(splits, std::max<int64_t>(lengths[axis + 1] - (axis + 1 < depth ? 1 : 0), 0)));
      HR_ASSIGN_OR_RETURN(Ints picked, Repeated(Dim(total) + 1, 0));
      for (size_t i = 0, next = 1; i < begins.size(); ++i) {
        for (int64_t row = begins[i]; row < ends[i]; ++row, ++next) {
          picked[next] = picked[next - 1] + splits[row + 1] - splits[row];
        }
        begins[i] = splits[begins[i]];
        ends[i] = splits[ends[i]];
      }
      total = picked.back();
      if (axis > 0 || shape.rank() > 0) results.push_back(std::move(picked));
    }
    const int output = static_cast<int>(results.size());
    for (int i = 0; i < output; ++i) {
      HR_RETURN_IF_ERROR(CheckFits(results[i].back(), splits_type));
      HR_RETURN_IF_ERROR(EmitInts(run, i, splits_type, results[i]));
    }
    HR_RETURN_IF_ERROR(run.AllocateOutput(output, dtype, Shape(values).Set(0, total)));
    const int64_t width = values.Sub(1).num_elements(), bytes = width * SizeOf(dtype);
    char* to = run.output<char>(output);
    for (size_t i = 0; i < begins.size(); ++i) {
      CopyElements(dtype, run.input<char>(depth) + begins[i] * bytes, to, (ends[i] - begins[i]) * width);
      to += (ends[i] - begins[i]) * bytes;
    }
    return absl::OkStatus();
  };
}

Grads GatherGradient(const GradContext& g) {
  const int input = g.num_inputs() - 2, output = g.node().num_outputs() - 1;
  const Value sources = Traced(g, input, RowNumbers(g.input(input)), "Tvalues").back();
  Grads grads(input);
  grads.emplace_back(g.dy(output), sources, ShapeOf(g.input(input)));
  return grads;
}

const RegisteredOp kRaggedGather =
    Op("RaggedGather",
       "params_nested_splits: PARAMS_RAGGED_RANK * Tsplits, params_dense_values: Tvalues, indices: Tindices -> "
       "output_nested_splits: OUTPUT_RAGGED_RANK * Tsplits, output_dense_values: Tvalues")
        .Type("Tindices", kIndexTypes)
        .Type("Tsplits", kIndexTypes, kInt64)
        .ShapesRule(GatherShapes)
        .Cpu(PrepareGather)
        .Gradient(GatherGradient);

}  // namespace
}  // namespace hr::ops
