// Saving and restoring variables, as checkpoints in TensorFlow's V2 format.
#pragma once

#include <string>
#include <vector>

#include "graph/graph.h"
#include "session/session.h"

namespace hr {

// Covers the variables that the graph has when the saver is made, so make it after the optimizer. Each is stored under
// its name. A checkpoint is known by the prefix of its files' paths, such as "out/model". Thread-safe.
class Saver {
 public:
  // Adds nodes to the graph, which must outlive the saver.
  explicit Saver(Graph& graph);

  // Makes the folder if it is missing. If this fails or the process dies, the prefix still names a whole checkpoint:
  // the one that was there before, or the new one.
  absl::Status Save(Session& session, const std::string& prefix) const;

  // The variables need not have been initialised. If this fails, none has changed.
  absl::Status Restore(Session& session, const std::string& prefix) const;

 private:
  absl::Status Run(Session& session, const Node* target, const std::string& prefix) const;

  std::vector<VariableInfo> variables_;
  Value prefix_;
  const Node* save_ = nullptr;
  const Node* restore_ = nullptr;
};

}  // namespace hr
