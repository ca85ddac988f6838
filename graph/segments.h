// Which tensors of a forward pass to keep for the backward pass, and which to compute again.
#pragma once

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "graph/backprop.h"

namespace hr {

struct Segments {
  enum class Fate : uint8_t { kKept, kRecomputed };

  // The place of each segment's first node. The last segment's tensors are all kept, since they are needed at once.
  std::vector<int> starts;
  // Of the activations. Variables, constants, scalars, indices and all that is outside the region are not listed.
  absl::flat_hash_map<Value, Fate> fates;
};

// `order` has the nodes that will be differentiated, inputs first. Only nodes directly in `region` are recomputed.
// There are no segments if the pass has old control flow, since to wait for a node there is to be dead with it.
Segments ChooseSegments(const Backprop& backprop, absl::Span<const Node* const> order, const Region* region);

// Whether the node's results follow from its inputs alone, and computing them twice does no harm.
bool IsPure(const Node& node);
// The same for a call, which only passes results on, and for a branch without effects, which keeps what it draws.
bool IsReplayable(const Node& node);

}  // namespace hr
