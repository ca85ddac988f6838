// Adding outputs to a finished While or If, so that what is inside can be used from elsewhere.
#pragma once

#include <array>

#include "absl/functional/function_ref.h"
#include "graph/build.h"
#include "graph/region.h"

namespace hr {

// What a node in `region` must read to get `value`, or must wait for to follow `node`.
//
// A gradient reaches into the region that it mirrors. Anyone may reach into a finished branch, as TensorFlow 1 programs
// do through collections: if it is not taken, a read fails and a wait is over at once. Nobody else reaches into a loop.
absl::StatusOr<Value> Reach(Value value, Region* region);
absl::StatusOr<const Node*> Reach(const Node& node, Region* region);

// `step` builds the variable's next value from its present one, in the body.
Value AppendVariable(const Node& loop, Value initial, absl::FunctionRef<Value(Value)> step);
Value AppendResult(const Node& branch, std::array<Value, 2> results);
// After those: adds to the node's inputs whatever else its regions now use from outside.
void ListCaptures(const Node& node);

// As list ops take a shape: -1 stands for an unknown size, or by itself for an unknown rank.
Operand Spelled(const Shape& shape);
Value EmptyList(DType dtype, const Shape& shape);
// What the other branch gives in the place of a value that only one branch has.
Value Filler(DType dtype);

}  // namespace hr
