// Exports a part of a graph: what some tensors need, and nothing that only training or saving does.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "headrace/proto/graph.pb.h"

namespace hr {

struct GraphPart {
  // The keys become the names of nodes, and any other node of such a name gets a suffix. An input may be any tensor
  // of the top level, and becomes a placeholder.
  std::map<std::string, Value> inputs;
  std::map<std::string, Value> outputs;
  std::vector<const Node*> targets;  // kept too, with what they need
  // If set, it is asked for the value of each variable that the part needs, which then becomes a constant.
  std::function<absl::StatusOr<Tensor>(const Node& declaration)> freeze;
};

// Calls are written as their inner nodes, and loops and branches without the outputs that are not needed. Devices are
// left out. A placeholder that is needed but is not among the inputs stays a placeholder. A frozen variable must not be
// written to. No other thread may refine shapes or take gradients meanwhile.
absl::StatusOr<headrace::GraphDef> Extract(const Graph& graph, const GraphPart& part);

}  // namespace hr
