#pragma once

#include <string>

#include "graph/graph.h"

namespace hr {

// One node as a serialised NodeDef, with every attr that its op declares. A loop or a branch lacks its functions.
std::string ExportNodeDef(const Node& node);

}  // namespace hr
