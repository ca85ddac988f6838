// The second half of pruning: makes a program's private copy of the nodes that a run needs.
#pragma once

#include "graph/demand.h"
#include "graph/subgraph.h"

namespace hr {

// Each node is checked afresh, with what is known of the feeds. Calls, and branches whose condition is a constant, give
// way to their inner nodes. The demand must hold no old control flow.
absl::StatusOr<Subgraph> CopyNeeded(const Demand& demand, absl::Span<const FeedSpec> feeds,
                                    absl::Span<const Value> fetches, absl::Span<const Node* const> targets);

}  // namespace hr
