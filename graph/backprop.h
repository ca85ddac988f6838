// The inside of Gradients().
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "graph/gradient.h"
#include "graph/recompute.h"

namespace hr {

// Gradients that flow into tensors. A tensor may be listed more than once.
using Inflows = std::vector<std::pair<Value, Grad>>;

// The sum of the parts of one gradient. It is sparse if they all are.
Grad Total(const Grads& parts);

// Which device the nodes of a backward pass ask for.
enum class GradientDevices : uint8_t { kOfScope, kOfForwardNodes };

absl::StatusOr<Grads> Gradients(const Values& ys, const Values& xs, const GradientOptions& options,
                                Activations activations, GradientDevices devices);

class Backprop {
 public:
  // Finds the tensors that lie between the xs and the ys, inside loops and branches too.
  Backprop(const Values& ys, const Values& xs, const GradientOptions& options, GradientDevices devices);

  bool IsActive(Value value) const { return active_.contains(value); }

  // The gradients of `wanted`. With a region, they flow through the nodes of that region alone. The new nodes go where
  // the thread's BuildState says, and its `first_error` must be set.
  absl::StatusOr<Grads> Propagate(const Inflows& seeds, const Values& wanted, const Region* region = nullptr,
                                  Activations activations = Activations::kKeep) const;

 private:
  GradientFunction Override(const Node& node) const;
  bool Blocks(Value value) const;
  absl::StatusOr<Inflows> Differentiate(const Node& node, Grads dys) const;

  const GradientOptions& options_;
  GradientDevices devices_;
  absl::flat_hash_set<Value> active_;
};

// These build the backward While or If, and return what flows into the node's inputs.
absl::StatusOr<Inflows> LoopGradient(const Backprop& backprop, const Node& loop, const Grads& dys);
absl::StatusOr<Inflows> BranchGradient(const Backprop& backprop, const Node& branch, const Grads& dys);
// Builds an If that gives some outputs of `branch` again. What is not pure in it, or has no gradient, is saved instead.
Values ReplayBranch(const Backprop& backprop, const Node& branch, const Values& outputs);

}  // namespace hr
