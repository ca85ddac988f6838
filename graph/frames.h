// Finds the old loops among the nodes that a run needs from one region, and checks their form.
//
// A loop is known by what is connected, and not by its frame_name: a graph that is imported twice has each name twice.
#pragma once

#include <deque>
#include <vector>

#include "graph/demand.h"

namespace hr {

using Nodes = std::vector<const Node*>;

// The lists of nodes here are in an order that can run. In them a loop is one item, for which its first Exit stands.
// Its Enters come before it, and are not part of it.
struct OldLoop {
  const Node* condition = nullptr;  // the LoopCond
  Nodes enters;
  Nodes variables;  // each is a Merge of an Enter and a NextIteration
  Nodes carriers;   // Merges too, which only carry the ref or the handle of one variable round
  Nodes exits;
  Nodes header;  // what runs before each test, the last one included
  // What runs after a test has passed, and what runs once before the Exits. Each includes what it reads of the header.
  Nodes body;
  Nodes tail;
};

// What an item reads and waits for, without the edges that close loops.
struct Edges {
  Values data;
  Nodes controls;
};

class Frames {
 public:
  explicit Frames(const Demand& demand) : demand_(demand) {}

  // Takes the nodes of a region, and returns the items that are outside all of its loops.
  absl::StatusOr<Nodes> Add(const Nodes& nodes);

  // Null unless the node is an Exit.
  const OldLoop* LoopBehind(const Node& node) const;
  bool IsInLoop(const Node& node) const { return inside_.contains(&node); }

  Edges EdgesOf(const Node& item) const;
  // The items that it directly follows, in any region or loop.
  Nodes Sources(const Node& item) const;

 private:
  absl::Status Complete(OldLoop& loop, const Nodes& items) const;
  Nodes InOrder(const Nodes& items) const;
  absl::StatusOr<Nodes> WithHeader(const Nodes& items, const Nodes& readers,
                                   const absl::flat_hash_set<const Node*>& part) const;
  void IgnoreCircularWaits(OldLoop& loop, Nodes& items);

  const Demand& demand_;
  std::deque<OldLoop> loops_;
  absl::flat_hash_map<const Node*, const OldLoop*> by_exit_;
  absl::flat_hash_set<const Node*> inside_;
  absl::flat_hash_set<std::pair<const Node*, const Node*>> ignored_;  // a node, and one of its control inputs
};

// The input of a loop variable's Merge that enters the loop, and the one that comes round.
Value FirstValue(const Node& merge);
Value NextValue(const Node& merge);

}  // namespace hr
