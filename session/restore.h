// Brings an imported model to life in a session: restores its variables, and runs its init op.
#pragma once

#include <optional>
#include <vector>

#include "session/stored_model.h"

namespace hr {

// Only the variables and tables among the `needed` nodes get memory, and those that the init op uses; without that
// list, all do. The rest of the checkpoint is still checked. It may add nodes to the graph.
absl::Status Restore(const StoredModel& model, const ImportedNodes& nodes, Graph& graph, Session& session,
                     std::optional<std::vector<const Node*>> needed);

// What Restore runs once the variables have their values.
absl::StatusOr<std::vector<const Node*>> InitOps(const StoredModel& model, const ImportedNodes& nodes,
                                                 const std::optional<std::vector<const Node*>>& needed);

}  // namespace hr
