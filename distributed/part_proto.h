// A task's part of a graph, on the wire.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "graph/subgraph.h"

namespace hr::distributed {

absl::StatusOr<std::string> SerializePart(const Subgraph& graph);

// Stand-ins for the user's nodes, which errors name. They must outlive the graph and all that is compiled from it.
using Origins = std::vector<std::unique_ptr<Node>>;

// Its nodes are checked as any are, and it is refused if it has what pruning and sequencing never leave.
absl::StatusOr<Subgraph> ParsePart(std::string_view bytes, Origins& origins);

}  // namespace hr::distributed
