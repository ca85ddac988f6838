// Values for the feeds that nobody has given, so that a model can be tried or warmed up.
#pragma once

#include <vector>

#include "graph/subgraph.h"

namespace hr {

// Gives each of `specs` but the first `given` a whole shape that the graph is likely to accept.
void CompleteShapes(std::vector<FeedSpec>& specs, size_t given, absl::Span<const Value> fetches,
                    absl::Span<const Node* const> targets);

// A tensor in each of those shapes. The same arguments give the same tensors.
absl::StatusOr<std::vector<Tensor>> MakeUpFeeds(std::vector<FeedSpec> specs, size_t given,
                                                absl::Span<const Value> fetches, absl::Span<const Node* const> targets);

}  // namespace hr
