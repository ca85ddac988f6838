#pragma once

#include <string>

#include "graph/graph.h"

namespace hr {

// One node as a serialised NodeDef, with every attr that its op declares.
std::string ExportNodeDef(const Node& node);

// The producer version for an export of the graph. TensorFlow refuses an op that was retired before that, so the oldest
// among the imported GraphDefs stands for all.
int OldestProducer(const Graph& graph);

}  // namespace hr
