// How much arithmetic a node does.
#pragma once

#include <cstdint>

#include "graph/kernel.h"

namespace hr {

// Its floating-point operations, or those of its lowering; -1 if that takes a size which is unknown. A multiplication
// and an addition are two. A pointwise op counts one for each element, and moving data counts nothing. See Costs.
int64_t CountFlops(const NodeContext& c);
// The same, from what its graph knows of the shapes.
int64_t CountFlops(const Node& node);

}  // namespace hr
