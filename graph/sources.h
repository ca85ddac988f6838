// Constants and placeholders, for the passes that make them.
#pragma once

#include "graph/graph.h"

namespace hr {

NodeSpec ConstSpec(Tensor value);
NodeSpec PlaceholderSpec(DType dtype, Shape shape);

// Writes out every element.
void Expand(const internal::ShortTensor& brief, void* elements);

}  // namespace hr
