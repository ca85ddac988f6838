#pragma once

#include "session/place.h"

namespace hr {

// Adds the nodes that take each tensor to where it is read, and updates `placement`. A download starts as soon as its
// tensor is made, and is waited for only when that is needed. From one GPU to another, a tensor goes through the host.
// `fetches` says where those are wanted; if it is empty, they stay where they are.
absl::StatusOr<Subgraph> AddTransfers(Subgraph graph, absl::Span<Queue* const> fetches, Placement& placement);

}  // namespace hr
