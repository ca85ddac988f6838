#pragma once

#include <vector>

#include "graph/subgraph.h"

namespace hr {

// Parts the live nodes into groups, each of which becomes one step. A group is one node, or pointwise nodes whose
// values nobody else reads, perhaps after one node that takes an epilogue. The groups, and the nodes within each,
// are in running order.
std::vector<std::vector<const Node*>> Fuse(const Subgraph& graph);

}  // namespace hr
