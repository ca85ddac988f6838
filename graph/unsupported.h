// All that keeps parts of a graph from running, whether or not some run needs them.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "graph/graph.h"

namespace hr {

// An op that is unknown, or one mistake in the use of a known one.
struct Unsupported {
  std::string op;
  std::string reason;               // empty for an unknown op
  std::vector<const Node*> nodes;   // of that op, or that keep a function with it: see graph/closures.h
  std::set<std::string> functions;  // of an imported library, whether or not anything calls them
};

// In order of op.
std::vector<Unsupported> FindUnsupported(const Graph& graph);

}  // namespace hr
