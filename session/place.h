#pragma once

#include "graph/subgraph.h"
#include "session/session.h"

namespace hr {

// Checks that the device of every node can be honoured. The only device is this process's CPU.
absl::Status Place(const Subgraph& graph, const SessionOptions& options);

}  // namespace hr
