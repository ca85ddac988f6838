#pragma once

#include <vector>

#include "graph/subgraph.h"
#include "session/session.h"

namespace hr::cli {

// What is known of the feeds, and then of the placeholders that are needed and not fed. A feed may still lack its
// tensor.
std::vector<FeedSpec> WithMissingFeeds(absl::Span<const Feed> feeds, absl::Span<const Value> fetches,
                                       absl::Span<const Node* const> targets);

// Makes up a value for each placeholder that is needed and not among `feeds`, and says so on stderr.
absl::Status AddRandomFeeds(absl::Span<const Value> fetches, absl::Span<const Node* const> targets,
                            std::vector<Feed>& feeds);

}  // namespace hr::cli
