// Which constants a model no longer needs once its variables are restored.
#pragma once

#include <string>
#include <vector>

#include "headrace/proto/graph.pb.h"

namespace hr {

// The placeholders of a light GraphDef (see large_constants.h) whose values go into assignments to variables and
// nowhere else, directly or through other nodes.
std::vector<std::string> InitialValues(const headrace::GraphDef& light);

}  // namespace hr
