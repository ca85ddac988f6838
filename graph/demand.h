// What a run needs from the user's graph. Inside a loop or a branch, only what its needed outputs depend on counts.
#pragma once

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "graph/graph.h"

namespace hr {

class Demand {
 public:
  Demand(absl::Span<const Value> feeds, absl::Span<const Value> fetches, absl::Span<const Node* const> targets);

  // In the order of the graph.
  const std::vector<const Node*>& nodes() const { return nodes_; }

  bool Needs(const Node& node) const { return seen_.contains(&node); }
  bool IsFed(Value value) const { return FeedOf(value).node != nullptr; }
  // The tensor itself if it is fed, or else the fed one of which it is a replica, or else nothing.
  Value FeedOf(Value value) const;
  // The replicas that are read, and that a feed stands for.
  const Values& fed_replicas() const { return fed_replicas_; }
  // A node whose every output is fed has nothing left to do.
  bool IsReplaced(const Node& node) const;

  // What a needed node reads. For a While or a call, those are the inputs of its needed outputs; for an If, the
  // condition.
  Values Inputs(const Node& node) const;

  // For a needed While, If or call: its outputs that must be computed, and the tensors from outside that regions take.
  std::vector<int> Outputs(const Node& flow) const;
  const Values& Captures(const Node& flow) const { return flows_.at(&flow).captures; }

 private:
  struct FlowNeeds {
    absl::flat_hash_set<int> outputs;
    Values captures;
    absl::flat_hash_set<Value> captured;
  };

  void Read(Value value, const Region* reader);
  void Await(const Node& node);
  void Need(const Node& node);
  void NeedOutput(const Node& flow, int index);

  absl::flat_hash_set<Value> fed_;
  Values fed_replicas_;
  absl::flat_hash_set<const Node*> seen_;
  std::vector<const Node*> nodes_;
  absl::flat_hash_map<const Node*, FlowNeeds> flows_;
  std::vector<std::pair<Value, const Region*>> reads_;  // still to be followed
  std::vector<const Node*> awaited_;                    // likewise
};

}  // namespace hr
