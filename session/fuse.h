#pragma once

#include <vector>

#include "graph/subgraph.h"

namespace hr {

struct Notes;

// Parts the live nodes into groups, each of which becomes one step. A group is one node, or pointwise nodes whose
// values nobody else reads, perhaps after one node that takes an epilogue. The groups, and the nodes within each,
// are in running order. With `repeat`, a cheap node may be in several groups, so that its value need not be kept.
std::vector<std::vector<const Node*>> Fuse(const Subgraph& graph, bool repeat, Notes* notes);

}  // namespace hr
