#pragma once

#include "core/io/json.h"
#include "session/view/page.h"

namespace hr {

// What the page's scripts know of the graph: see graph.js.
Json Describe(const Graph& graph, const PageOptions& options);

}  // namespace hr
