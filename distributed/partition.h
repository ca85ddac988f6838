// Divides a graph among tasks.
//
// Every part keeps the one order of the sequenced graph. A tensor is sent as soon as it is made, and received just
// before it is first needed. Sends never block, so no two tasks can wait for each other.
//
// A loop or a branch runs on one task, where its inputs and results are. Each other task that has nodes inside it gets
// a loop or a branch of its own with just those, and is sent the condition. So a branch that is not taken costs one
// bool.
#pragma once

#include <map>
#include <set>
#include <vector>

#include "distributed/tasks.h"

namespace hr::distributed {

struct Part {
  Subgraph graph;            // sequenced
  std::vector<int> feeds;    // the places of its feeds among those of the whole
  std::vector<int> fetches;  // likewise
  std::set<int> peers;       // the tasks that it sends to
};

// By task. Only those that have something to do are in it. `pruned` has not been sequenced.
absl::StatusOr<std::map<int, Part>> Partition(const Subgraph& pruned, const TaskChooser& chooser, int home);

}  // namespace hr::distributed
