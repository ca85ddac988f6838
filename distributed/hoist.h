// Spares a loop from fetching its weights in every iteration.
#pragma once

#include "distributed/tasks.h"

namespace hr::distributed {

// A variable on another task, which a loop reads and does not write, is read once before the loop. The graph has been
// sequenced; `home` and `feeds` are as for Assign.
absl::StatusOr<Subgraph> HoistRemoteReads(const Subgraph& graph, const TaskChooser& chooser, int home,
                                          const std::vector<int>& feeds);

}  // namespace hr::distributed
