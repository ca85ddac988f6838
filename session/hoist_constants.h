#pragma once

#include "headrace/proto/graph.pb.h"

namespace hr {

// Import copies a function for each call, and the graph keeps the library besides. So this moves the large constants of
// functions to the top level, and passes them in as arguments. Those under a loop or a branch stay where they are. If
// any function holds a large constant, the functions that the graph never calls are dropped.
void HoistConstants(headrace::GraphDef& graph);

}  // namespace hr
