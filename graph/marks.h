// The attrs by which recomputation tells pruning what its nodes are for. They stand on ordinary ops, and the graph
// gives the same gradients to whoever ignores them, as TensorFlow does.
#pragma once

#include "graph/graph.h"

namespace hr {

// On a Snapshot. No pass looks through it, so what is computed from it is never merged with what is computed from its
// input, and the input is computed no later than here.
inline constexpr const char* kFence = "_fence";
inline bool IsFence(const Node& node) { return node.op_name() == "Snapshot" && node.FindAttr(kFence) != nullptr; }

// The node's control inputs give an order to those that run, but make none run, except others with this mark.
inline constexpr const char* kOnlyOrders = "_only_orders";
inline bool OnlyOrders(const Node& node) { return node.FindAttr(kOnlyOrders) != nullptr; }

// The tensors that a node computes again, one for each output; null for any other node. A feed of one of them also
// feeds its replica, and the replica's gradient flows to it. Files do not hold this attr.
inline constexpr const char* kOriginals = "originals";
inline const Values* OriginalsOf(const Node& node) {
  const auto* attachment = std::get_if<internal::Attachment>(node.FindAttr(kOriginals));
  return attachment != nullptr ? static_cast<const Values*>(attachment->object.get()) : nullptr;
}

// The inputs, as backpropagation sees them.
inline const Values& Upstream(const Node& node) {
  const Values* originals = OriginalsOf(node);
  return originals != nullptr ? *originals : node.inputs();
}

}  // namespace hr
