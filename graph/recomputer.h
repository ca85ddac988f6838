// Has a backward pass recompute the tensors of the forward pass, a segment at a time.
//
// Gradient functions know nothing of it. They build their nodes on the forward tensors, and as each node is added, its
// inputs are exchanged for replicas. So the arithmetic is that of the ordinary backward pass, in the same order.
//
// Between segments stands a barrier: a NoOp that lists what the last segment made, weights' gradients included, in the
// order in which to run it. Replicas are computed from fences, which wait for the barrier and pass on what was kept.
// Pruning walks control inputs first, so that settles the order of the whole run.
#pragma once

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "graph/backprop.h"
#include "graph/build_state.h"
#include "graph/segments.h"

namespace hr {

class Recomputer final : public Amender {
 public:
  // `order` is that of `segments`. `arrived` holds the parts of each tensor's gradient so far, and is rewritten at
  // each barrier. The nodes go where the thread's BuildState says.
  Recomputer(const Backprop& backprop, Segments segments, absl::Span<const Node* const> order, const Inflows& seeds,
             const Values& wanted, absl::flat_hash_map<Value, Grads>& arrived);

  // For each node of the order, from the last to the first, before its gradient is built under this Amender.
  void Visit(const Node& node);
  // Afterwards, with what the gradient gave.
  void Note(const Inflows& inflows) { made_.insert(made_.end(), inflows.begin(), inflows.end()); }
  // After the last node. What it returns for a gradient must be used in its place.
  void Close() { AddBarrier(); }
  Grad Release(Grad grad);

  void Amend(NodeSpec& spec) override;

 private:
  Value Add(NodeSpec spec, const std::string& name);
  const Node* AddOrdering(std::vector<const Node*> nodes);
  void AddBarrier();

  Value Recall(Value value, const Node& reader);
  Value AsReadBy(const Node& reader, Value ref);
  Value Fenced(Value value);
  bool IsRecomputed(Value value) const;
  void Replay(const Node& node);
  void AddReplica(const Node& node, NodeSpec spec, const Values& originals);

  const Backprop& backprop_;
  Segments segments_;
  absl::flat_hash_map<Value, Grads>& arrived_;
  BuildState state_;
  Graph& graph_;
  absl::flat_hash_set<const Node*> remaining_;  // the nodes that have yet to be visited
  absl::flat_hash_set<Value> wanted_;
  absl::flat_hash_map<Value, Value> shapes_;  // taken during the forward pass
  absl::flat_hash_map<std::pair<const Node*, Value>, Value> reads_;
  const Node* reader_ = nullptr;  // the forward node for which nodes are being built

  // Of the present segment.
  size_t segment_;
  const Node* barrier_ = nullptr;
  absl::flat_hash_map<Value, Value> replicas_;
  absl::flat_hash_map<Value, Value> fences_;
  Inflows made_;
};

}  // namespace hr
