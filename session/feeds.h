#pragma once

#include "session/program.h"

namespace hr {

// Whether the values suit the tensors that they are fed to, and agree about each named dimension.
absl::Status CheckFeeds(const Graph& graph, const Values& fed, FeedReader feed);

}  // namespace hr
