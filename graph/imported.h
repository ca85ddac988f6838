// Nodes that name functions in a file: calls, Case, While and If.
//
// Import copies a called function's nodes into the graph, beside the call and under its name. The call itself becomes a
// node that only passes the function's results on, and that waits for the function's effects. So pruning, shapes,
// handles and gradients cross a call as if it were not there. A Case is a call of a tree of Ifs.
#pragma once

#include "graph/graph.h"

namespace hr {

// What the file said, so that an export can say the same.
struct Imported {
  NodeSpec spec;
  int inner = 0;  // how many nodes came of its functions; they directly precede it in the graph
};

// Null for any other node, and if the functions could not be read.
const Imported* ImportedOf(const Node& node);

// Whether the node passes results on: output i is input i, and needs no other input.
bool IsCall(const Node& node);

// TensorFlow makes a function wait for all of its stateful nodes, even those that only read. For such a node a control
// edge gives an order, if the node runs, but is no reason to run it.
inline constexpr const char* kOnlyReads = "only_reads";
inline bool OnlyReads(const Node& node) {
  return std::get_if<internal::Attachment>(node.FindAttr(kOnlyReads)) != nullptr;
}

}  // namespace hr
