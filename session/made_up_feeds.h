// Values for the feeds that nobody has given, so that a model can be tried or warmed up.
#pragma once

#include <vector>

#include "graph/subgraph.h"

namespace hr {

// Gives a tensor for each of `specs` but the first `given`, in a shape that the graph is likely to accept. The same
// arguments give the same tensors.
absl::StatusOr<std::vector<Tensor>> MakeUpFeeds(std::vector<FeedSpec> specs, size_t given,
                                                absl::Span<const Value> fetches, absl::Span<const Node* const> targets);

}  // namespace hr
