#include "graph/build_state.h"

#include "graph/build.h"

namespace hr {
namespace {

thread_local std::vector<BuildState> states;

const BuildState* Find(const Graph& graph) {
  for (auto state = states.rbegin(); state != states.rend(); ++state) {
    if (state->graph == &graph) return &*state;
  }
  return nullptr;
}

}  // namespace

BuildState StateOf(Graph& graph) {
  const BuildState* state = Find(graph);
  return state != nullptr ? *state : BuildState{.graph = &graph};
}

Region* CurrentRegion(const Graph& graph) {
  const BuildState* state = Find(graph);
  return state != nullptr ? state->region : nullptr;
}

Amender* CurrentAmender(const Graph& graph) {
  const BuildState* state = Find(graph);
  return state != nullptr ? state->amender : nullptr;
}

const BuildState* InnermostState() { return states.empty() ? nullptr : &states.back(); }

void PushState(BuildState state) { states.push_back(std::move(state)); }

void PopState() {
  HR_CHECK(!states.empty());
  states.pop_back();
}

BuildState Within(Graph& graph, Region* region) {
  BuildState state = StateOf(graph);
  state.rewrite = nullptr;
  state.after.clear();
  state.region = region;
  return state;
}

Scope::Scope(Graph& graph, const ScopeOptions& options) {
  BuildState state = StateOf(graph);
  if (!options.name.empty()) state.prefix = graph.UniqueName(state.prefix + options.name) + "/";
  if (!options.device.empty()) state.device = options.device;
  state.after.insert(state.after.end(), options.after.begin(), options.after.end());
  PushState(std::move(state));
}

Scope::~Scope() { PopState(); }

}  // namespace hr
