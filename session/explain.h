// The text of Session::Explain.
#pragma once

#include <memory>
#include <string>

#include "session/notes.h"
#include "session/plan.h"

namespace hr {

// Which of the graph's nodes a request does not need.
std::string ExplainPruning(const Request& request, const Graph& graph);

// All the rest. `notes` are from the making of the plan's program.
std::string ExplainPlan(const Plan& plan, const Notes& notes);

}  // namespace hr
