#pragma once

#include <vector>

#include "session/session.h"

namespace hr::cli {

// Makes up a value for each placeholder that is needed and not among `feeds`, and says so on stderr.
absl::Status AddRandomFeeds(absl::Span<const Value> fetches, absl::Span<const Node* const> targets,
                            std::vector<Feed>& feeds);

}  // namespace hr::cli
