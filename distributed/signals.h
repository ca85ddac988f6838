// Keeps the control edges that cross tasks. Sequencing turns control edges into an order, which binds only one task.
#pragma once

#include "distributed/tasks.h"

namespace hr::distributed {

// Where something stateful must wait for an effect on another task, a `_Signal` node is put between them. Its attrs
// `from` and `to` name the tasks. The graph is pruned and not yet sequenced; `home` and `feeds` are as for Assign.
absl::StatusOr<Subgraph> AddSignals(const Subgraph& graph, const TaskChooser& chooser, int home,
                                    const std::vector<int>& feeds);

bool IsSignal(const Node& node);

}  // namespace hr::distributed
