// A program's private copy of what it needs from the user's graph, and the passes over it.
// Each pass builds a new Subgraph, so every node that a pass makes is checked as the user's were.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "core/stop.h"
#include "graph/constant_cache.h"
#include "graph/editor.h"

namespace hr {

// Its nodes have no errors. They run in order, and that order honours the user's control edges, which only Sequence
// looks at.
struct Subgraph {
  std::vector<std::unique_ptr<Node>> nodes;  // by id
  Values feeds;                              // placeholders
  Values fetches;
  std::vector<const Node*> targets;  // these run although nothing reads them

  // Adds a node that stands for `origin`. Its status is for the caller to check.
  const Node& Add(NodeSpec spec, const Node& origin);
  // The feeds, and whatever the fetches and targets need, in order.
  std::vector<const Node*> LiveNodes() const;
};

// The inside of a _Loop (condition, body) or a _Branch (true, false). Both graphs have the same feeds: the node's
// inputs, but for a branch's condition. An error in one of them matters only if it runs.
struct Bodies {
  std::array<absl::StatusOr<Subgraph>, 2> graphs;
  std::array<std::shared_ptr<void>, 2> compiled;  // what the session makes of them
};
// Null for any other node.
Bodies* BodiesOf(const Node& node);

// The node's op and attrs, on other inputs.
NodeSpec CopySpec(const Node& node, Values inputs);

// Builds a Subgraph node by node. `replace` gets each live node with the replacements of its inputs, and adds to `to`
// whatever stands for its outputs. It returns those, or for a node without outputs, one Value that names its stand-in.
absl::StatusOr<Subgraph> Transform(
    const Subgraph& from,
    absl::FunctionRef<absl::StatusOr<Values>(const Node& node, Values inputs, Subgraph& to)> replace);
// What `replace` returns for a node that stands for itself.
Values OutputsOf(const Node& node);

// The nodes of the user's graph that a run needs, in the graph's order.
std::vector<const Node*> NeededNodes(absl::Span<const Value> feeds, absl::Span<const Value> fetches,
                                     absl::Span<const Node* const> targets);

// A feed as a program knows it.
struct FeedSpec {
  Value value;
  DType dtype;
  Shape shape;  // as far as it is to be fixed; it must suit the value
};

// Copies what the fetches and targets need, stopping at the feeds. Fails if that includes unsupported ops (all are
// listed), a placeholder that is not fed, or a node with an error.
absl::StatusOr<Subgraph> Prune(absl::Span<const FeedSpec> feeds, absl::Span<const Value> fetches,
                               absl::Span<const Node* const> targets);

// Turns refs into handles, reads and updates, and orders those, inside loops and branches too. Whatever has an effect
// becomes a target. Later passes keep the order of stateful nodes.
absl::StatusOr<Subgraph> Sequence(Subgraph from);

// Rewrites every node that has no kernel of its own. With `simplify`, also applies the ops' optional rewrites.
absl::StatusOr<Subgraph> Lower(const Subgraph& from, bool simplify);

// Computes what depends on constants alone.
absl::StatusOr<Subgraph> Fold(const Subgraph& from, ConstantCache& constants, Stop& stop);

// Merges the nodes that compute the same thing.
absl::StatusOr<Subgraph> MergeDuplicates(const Subgraph& from);

}  // namespace hr
