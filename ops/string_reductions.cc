// Ops that join the strings of one tensor.
#include "ops/cpu/odometer.h"
#include "ops/indices.h"
#include "ops/mapping.h"

namespace hr::ops {
namespace {

// The axes to join, from 0 on, in the order given.
absl::StatusOr<Ints> JoinedAxes(const NodeContext& c) {
  Ints axes;
  for (const int64_t given : KnownInts(c, 1)) {
    HR_ASSIGN_OR_RETURN(const int axis, CheckAxis(given, c.input(0).rank()));
    HR_REQUIRE(std::ranges::count(axes, axis) == 0, "axis ", axis, " is listed twice");
    axes.push_back(axis);
  }
  return axes;
}

absl::StatusOr<Shape> ReduceJoinShape(ShapeContext& c) {
  HR_REQUIRE(c.input(1).rank() <= 1, "'reduction_indices' must be a scalar or a vector, but has shape ", c.input(1));
  const bool keep_dims = c.attr<bool>("keep_dims");
  if (c.value(1) == nullptr || !c.input(0).has_rank()) return Shape::OfRank(keep_dims ? c.input(0).rank() : -1);
  HR_ASSIGN_OR_RETURN(Ints axes, JoinedAxes(c));
  std::ranges::sort(axes, std::greater());
  Shape shape = c.input(0);
  for (const int64_t axis : axes)
    keep_dims ? shape.Set(static_cast<int>(axis), 1) : shape.Erase(static_cast<int>(axis));
  return shape;
}

// The axis that is listed first is joined first, so it is the innermost.
absl::StatusOr<Kernel> PrepareReduceJoin(PrepareContext& c) {
  HR_ASSIGN_OR_RETURN(Ints axes, JoinedAxes(c));
  std::ranges::reverse(axes);
  const Ints &sizes = c.input(0).sizes(), strides = Strides(c.input(0));
  const int64_t parts = c.input(0).num_elements() / c.output().num_elements();
  cpu::Axes<1> order;
  for (size_t axis = 0; axis < sizes.size() && parts > 0; ++axis) {
    if (std::ranges::count(axes, axis) == 0) order.Add(sizes[axis], {strides[axis]});
  }
  for (size_t i = 0; i < axes.size() && parts > 0; ++i) order.Add(sizes[axes[i]], {strides[axes[i]]});
  return
      [order, parts, count = c.output().num_elements(), separator = c.attr<std::string>("separator")](RunContext& run) {
        HR_RETURN_IF_ERROR(CheckRoom(Dim(count * parts) * std::ssize(separator)));
        cpu::Odometer<1> at(order, 0);
        return ForEach(run, count, [&](int64_t i) {
          std::string& text = run.output<std::string>()[i];
          text.clear();
          for (int64_t k = 0; k < parts; ++k, at.Next()) {
            absl::StrAppend(&text, k > 0 ? separator : std::string_view(), run.input<std::string>(0)[at.offset()]);
          }
        });
      };
}

const RegisteredOp kReduceJoin = Op("ReduceJoin", "inputs: string, reduction_indices: int32 -> output: string")
                                     .Optional("keep_dims", false)
                                     .Optional("separator", std::string())
                                     .DecidedBy({"reduction_indices"})
                                     .ShapeRule(ReduceJoinShape)
                                     .Cpu(PrepareReduceJoin);

absl::StatusOr<Shape> SegmentJoinShape(ShapeContext& c) {
  const Shape &data = c.input(0), &ids = c.input(1);
  HR_RETURN_IF_ERROR(c.RequireMinRank(1, 1));
  HR_RETURN_IF_ERROR(c.RequireRank(2, 0));
  HR_ASSIGN_OR_RETURN(const std::optional<int64_t> segments, ScalarInput(c, 2));
  HR_REQUIRE(segments.value_or(0) >= 0, "'num_segments' must not be negative");
  HR_REQUIRE(segments != 0 || ids.num_elements() <= 0, "there are segment ids, but no segments");
  if (!data.has_rank() || !ids.has_rank()) return Shape::Unknown();
  HR_REQUIRE(ids.rank() <= data.rank() && ids.CouldBe(data.Sub(0, ids.rank())), "the shape of 'inputs', ", data,
             ", must start with that of 'segment_ids', ", ids);
  return data.Sub(ids.rank()).Insert(0, segments.value_or(-1));
}

// As in TensorFlow, no separator is put in while a result is still empty.
absl::StatusOr<Kernel> PrepareSegmentJoin(PrepareContext& c) {
  return [dtype = c.input_type(1), rows = c.input(1).num_elements(), segments = c.output()[0],
          width = c.output().Sub(1).num_elements(), separator = c.attr<std::string>("separator")](RunContext& run) {
    const Ints ids = ToInts(Tensor::Borrow(dtype, {rows}, run.input(1)));
    HR_RETURN_IF_ERROR(CheckIndices(ids.data(), rows, {segments}));
    HR_RETURN_IF_ERROR(CheckRoom(Dim(rows * width) * std::ssize(separator)));
    FillElements(kString, nullptr, run.output(), segments * width);
    return ForEach(run, rows * width, [&](int64_t i) {
      std::string& text = run.output<std::string>()[ids[i / width] * width + i % width];
      absl::StrAppend(&text, text.empty() ? std::string_view() : separator, run.input<std::string>(0)[i]);
    });
  };
}

const RegisteredOp kSegmentJoin =
    Op("UnsortedSegmentJoin", "inputs: string, segment_ids: Tindices, num_segments: Tnumsegments -> output: string")
        .Optional("separator", std::string())
        .Type("Tindices", kIndexTypes)
        .Type("Tnumsegments", kIndexTypes, kInt32)
        .DecidedBy({"num_segments"})
        .ShapeRule(SegmentJoinShape)
        .Cpu(PrepareSegmentJoin);

}  // namespace
}  // namespace hr::ops
