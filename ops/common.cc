#include "ops/common.h"

#include <algorithm>

#include "graph/editor.h"

namespace hr::ops {

absl::StatusOr<std::optional<int64_t>> ScalarInput(const NodeContext& c, int input) {
  // Old graphs give a vector of one element where a scalar is due.
  HR_REQUIRE(c.input(input).CouldBe({}) || c.input(input).CouldBe({1}), "'", InputArg(c.node(), input).name,
             "' must be a scalar, but has shape ", c.input(input));
  const std::optional<Ints> values = c.ints(input);
  return values ? std::optional((*values)[0]) : std::nullopt;
}

absl::StatusOr<std::optional<int>> AxisInput(const NodeContext& c, int input, int rank) {
  HR_ASSIGN_OR_RETURN(const std::optional<int64_t> axis, ScalarInput(c, input));
  if (!axis || rank < 0) return std::nullopt;
  return CheckAxis(*axis, rank);
}

absl::StatusOr<Shape> OnePerAxis(const ShapeContext& c, int input, const Shape& item) {
  const Shape wanted = Shape({c.input(0).rank()}).Append(item);
  const std::optional<Shape> merged = Merge(c.input(input), wanted);
  HR_REQUIRE(merged && (*merged)[0] <= Shape::kMaxRank, "'", InputArg(c.node(), input).name, "' must have shape ",
             wanted, " for an input of shape ", c.input(0), ", but has shape ", c.input(input));
  return c.input(0).has_rank() ? c.input(0) : Shape::OfRank((*merged)[0]);
}

absl::StatusOr<Shape> CommonShape(const ShapeContext& c, int begin, int end) {
  Shape shape = Shape::Unknown();
  for (int i = begin; i < end; ++i) {
    const std::optional<Shape> merged = Merge(shape, c.input(i));
    HR_REQUIRE(merged, "its inputs must have one shape, but have ", shape, " and ", c.input(i));
    shape = *merged;
  }
  return shape;
}

bool HasChannelsFirst(const Node& node) { return node.attr<std::string>("data_format").starts_with("NC"); }

Values WithChannelsLast(Rewrite& r, Values inputs, int image) {
  Attrs attrs = AttrsOf(r.node());
  attrs["data_format"] = absl::StrCat("N", r.attr<std::string>("data_format").substr(2), "C");
  for (const auto& [name, per_axis] :
       {std::pair("strides", 1), {"dilations", 1}, {"ksize", 1}, {"explicit_paddings", 2}}) {
    Ints* list = attrs.contains(name) ? std::get_if<Ints>(&attrs[name]) : nullptr;
    // No shape rule has checked a list that the op does not read.
    if (list != nullptr && std::ssize(*list) > 2 * per_axis)
      std::rotate(list->begin() + per_axis, list->begin() + 2 * per_axis, list->end());
  }
  inputs[image] = r.Add("_ChannelsLast", {inputs[image]});
  Values outputs = r.AddAll(r.node().op_name(), std::move(inputs), std::move(attrs));
  outputs[0] = r.Add("_ChannelsFirst", {outputs[0]});
  return outputs;
}

void TransposesChannelsFirst(Op& op) {
  op.LowerIf(HasChannelsFirst, [](Rewrite& r) { return WithChannelsLast(r, r.node().inputs(), 0); });
}

}  // namespace hr::ops
