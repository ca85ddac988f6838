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

// Marks the gaps in a partly known integer tensor, such as the Shape of a tensor whose batch size is open. A gap
// for a named dimension is larger by the name's number, which Read hides.
inline constexpr int64_t kUnknownElement = std::numeric_limits<int32_t>::min();

struct PartialInts {
  // The elements of an input that spells a shape; nothing if even their number is unknown.
  static absl::StatusOr<std::optional<Ints>> Read(const ShapeContext& c, int input);
  // Gives `shape`, which was made of what Read gave, the names that the input's gaps stand for.
  static Shape WithNames(const ShapeContext& c, int input, Shape shape);
  // Sets an output of this `shape` whose elements are the dimensions of `sizes`.
  static absl::Status WriteSizes(ShapeContext& c, int output, const Shape& shape, const Shape& sizes);
};

}  // namespace hr
