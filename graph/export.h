#pragma once

#include <string>

#include "graph/graph.h"

namespace hr {

// One node as a serialised NodeDef, with every attr that its op declares.
std::string ExportNodeDef(const Node& node);

}  // namespace hr
