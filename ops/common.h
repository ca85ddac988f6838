// What the op families have in common.
#pragma once

#include "core/elements.h"
#include "graph/op_record.h"
#include "ops/builders.h"

namespace hr::ops {

inline absl::StatusOr<Shape> SameAsInput(ShapeContext& c) { return c.input(0); }

// The AxisRule of an op that works along the last axis.
inline std::optional<Ints> AllButLastAxis(const NodeContext& c, int axis) {
  return axis + 1 < c.output().rank() ? std::optional(AlongFirstInput(c, axis)) : std::nullopt;
}

// The kernel of an op that only gives its first input another shape.
inline absl::StatusOr<Kernel> ViewOfInput(PrepareContext& c) {
  c.View(0, 0);
  return Kernel();
}

// `axis` as a place from 0 on, if it is within [-rank, rank).
inline absl::StatusOr<int> CheckAxis(int64_t axis, int rank) {
  HR_REQUIRE(axis >= -rank && axis < rank, "axis ", axis, " is out of range for rank ", rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

// The value of an input that must hold one integer; nothing if it is not known yet.
absl::StatusOr<std::optional<int64_t>> ScalarInput(const NodeContext& c, int input);

// The same for an input that names one of `rank` axes; nothing also if `rank` is negative, for unknown.
absl::StatusOr<std::optional<int>> AxisInput(const NodeContext& c, int input, int rank);

// An axis input that the shape rule has checked, in a kernel factory.
inline int KnownAxis(const NodeContext& c, int input, int rank) {
  return AxisInput(c, input, rank).value().value_or(0);
}

// The elements of a known integer input, in a kernel factory.
inline Ints KnownInts(const NodeContext& c, int input) { return ToInts(*c.value(input)); }

// Checks that an input holds one item for each axis of input 0: its shape is [rank] + `item`. Returns the shape of
// input 0, with the rank that this may have revealed.
absl::StatusOr<Shape> OnePerAxis(const ShapeContext& c, int input, const Shape& item = {});

// The one shape that the inputs from `begin` up to `end` must all have.
absl::StatusOr<Shape> CommonShape(const ShapeContext& c, int begin, int end);

// A tensor as [outer, length, inner] around one axis.
struct AroundAxis {
  AroundAxis(const Shape& shape, int axis)
      : outer(shape.Sub(0, axis).num_elements()), length(shape[axis]), inner(shape.Sub(axis + 1).num_elements()) {}

  int64_t outer;
  int64_t length;
  int64_t inner;
};

// For ops with a data_format attr.
bool HasChannelsFirst(const Node& node);
// Lowers such nodes to their channels-last form, between transpositions of one input and of output 0.
void TransposesChannelsFirst(Op& op);
Values WithChannelsLast(Rewrite& r, Values inputs, int image);

}  // namespace hr::ops
