// Turns old control flow into While and If, so that no later pass meets a cycle or a dead value.
//
// It matches no pattern for a cond. It works out for each node under which predicates it is alive, and puts it inside
// Ifs on those, so any arrangement of Switches and Merges is raised. Loops must have the form that TensorFlow builds.
#pragma once

#include <memory>
#include <vector>

#include "graph/demand.h"

namespace hr {

// A graph that is good only for pruning. Its nodes stand for the user's, are not checked, and read the user's feeds.
struct Raised {
  Values fetches;  // one that turns out dead fails the run
  std::vector<const Node*> targets;
  std::vector<std::shared_ptr<void>> parts;  // its nodes and regions
};

absl::StatusOr<Raised> Raise(const Demand& demand, absl::Span<const Value> fetches,
                             absl::Span<const Node* const> targets);

}  // namespace hr
