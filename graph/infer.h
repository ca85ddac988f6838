// Shape inference. The one function here runs when a node is added, when a plan is made, and when a step meets
// new shapes.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>

#include "graph/editor.h"
#include "graph/kernel.h"

namespace hr {

// Runs a checked node's shape rule. `outputs` come with their types set. With `evaluate`, it also computes the
// outputs that are as small as a shape, where the inputs allow. The error does not name the node.
absl::Status Infer(const Node& node, absl::Span<const TensorInfo* const> inputs, absl::Span<TensorInfo> outputs,
                   bool evaluate);

// Marks the gaps in a partly known integer tensor, such as the Shape of a tensor whose batch size is open.
inline constexpr int64_t kUnknownElement = std::numeric_limits<int32_t>::min();

struct PartialInts {
  // The elements of an input that spells a shape; nothing if even their number is unknown.
  static absl::StatusOr<std::optional<Ints>> Read(const ShapeContext& c, int input);
  // Sets an output whose elements are sizes, of which the negative ones are unknown.
  static absl::Status WriteSizes(ShapeContext& c, int output, const Shape& shape, Ints sizes);
};

}  // namespace hr
