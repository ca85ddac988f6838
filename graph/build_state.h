// Where the nodes go that a thread builds.
#pragma once

#include <string>
#include <vector>

#include "graph/graph.h"
#include "graph/rewrite.h"

namespace hr {

// Sees each node that is about to be added to a graph, before it is checked, and may change it.
class Amender {
 public:
  virtual void Amend(NodeSpec& spec) = 0;

 protected:
  ~Amender() = default;
};

struct BuildState {
  Graph* graph = nullptr;
  Rewrite* rewrite = nullptr;  // takes the nodes instead of the graph, if set
  std::string prefix;          // empty, or ends in "/"
  std::string device;
  std::vector<const Node*> after;
  Region* region = nullptr;
  absl::Status* first_error = nullptr;  // if set, told of every fault
  Amender* amender = nullptr;
};

// This thread's innermost state for `graph`; a blank one if there is none.
BuildState StateOf(Graph& graph);
Region* CurrentRegion(const Graph& graph);
Amender* CurrentAmender(const Graph& graph);
// This thread's innermost state of all; null if there is none. It is valid until the next push.
const BuildState* InnermostState();

void PushState(BuildState state);
void PopState();

class UseState {
 public:
  explicit UseState(BuildState state) { PushState(std::move(state)); }
  UseState(const UseState&) = delete;
  ~UseState() { PopState(); }
};

// The current state, moved into `region`. Control inputs stay behind: they may not be visible from there.
BuildState Within(Graph& graph, Region* region);

// A faulty value of this graph.
Value FaultIn(Graph& graph, absl::Status error);

}  // namespace hr
