// Tools that freeze graphs turn a Case into TensorFlow's internal op _SwitchN, which has a port for each branch.
#pragma once

#include "graph/import_job.h"

namespace hr {

// Reads those of one graph or function as chains of plain Switches.
class SwitchNReader {
 public:
  // Returns the ports, and turns `spec` into a node for others to wait for.
  absl::StatusOr<Values> Read(ImportJob& job, NodeSpec& spec, Region* region);

 private:
  // By index and branch. They are shared, so that the Switches of one Case are seen to agree.
  absl::flat_hash_map<std::pair<Value, int>, Value> predicates_;
};

}  // namespace hr
