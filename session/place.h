// Decides where each node of a lowered graph runs. docs/gpu.md gives the rules.
#pragma once

#include <optional>
#include <vector>

#include "session/wishes.h"

namespace hr {

// By node. Null stands for the host.
using Placement = std::vector<Queue*>;

// `feeds` says where those lie. Unless `soft`, a node that asks for a GPU and has no kernel for it is an error.
absl::StatusOr<Placement> Place(const Subgraph& graph, absl::Span<Queue* const> feeds, const Wishes& wishes,
                                const DeviceSet& devices, bool soft);

Queue* HomeOf(Value value, const Placement& placement);
// Where a node wants an input; nothing if any place will do.
std::optional<Queue*> HomeOfInput(const Node& node, int input, const Placement& placement);

// A loop or a branch on `queue` keeps its floats there. All else is mostly counters, conditions and lists.
inline Queue* HomeInFlow(DType dtype, Queue* queue) { return kFloats.contains(dtype) ? queue : nullptr; }

// Prints the device of each node of `pruned`, which was lowered to `graph`.
void LogPlacement(const Subgraph& pruned, const Subgraph& graph, const Placement& placement, const Wishes& wishes,
                  const DeviceSet& devices);

}  // namespace hr
