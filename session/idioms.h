#pragma once

#include "session/place.h"

namespace hr {

// Puts one node in the place of several on one GPU, wherever an op StandsFor them. It updates `placement`.
absl::StatusOr<Subgraph> ReplaceIdioms(Subgraph graph, Placement& placement);

}  // namespace hr
