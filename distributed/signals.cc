#include "distributed/signals.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "graph/op_record.h"
#include "graph/variables.h"

namespace hr::distributed {
namespace {

// Partitioning turns it into a send and a receive.
const RegisteredOp kSignal =
    Op("_Signal", "->").Required<int64_t>("from").Required<int64_t>("to").Stateful().With(HasNoEffect);

std::vector<const Node*> Predecessors(const Node& node) {
  std::vector<const Node*> nodes = node.control_inputs();
  for (const Value input : node.inputs()) nodes.push_back(input.node);
  return nodes;
}

}  // namespace

absl::StatusOr<Subgraph> AddSignals(const Subgraph& graph, const TaskChooser& chooser, int home,
                                    const std::vector<int>& feeds) {
  HR_ASSIGN_OR_RETURN(const Assignment tasks, chooser.Assign(graph, home, feeds));
  std::vector<bool> follows_effect(graph.nodes.size()), leads_to_state(graph.nodes.size());
  for (const auto& node : graph.nodes) {
    const auto does = [&](const Node* before) { return follows_effect[IdOf(*before)]; };
    follows_effect[IdOf(*node)] = MayHaveEffect(*node) || std::ranges::any_of(Predecessors(*node), does);
  }
  for (size_t id = graph.nodes.size(); id-- > 0;) {
    if (OpOf(*graph.nodes[id])->stateful) leads_to_state[id] = true;
    for (const Node* before : leads_to_state[id] ? Predecessors(*graph.nodes[id]) : std::vector<const Node*>())
      leads_to_state[IdOf(*before)] = true;
  }

  Subgraph to;
  std::vector<const Node*> copies;
  absl::flat_hash_map<std::pair<const Node*, int>, const Node*> signals;  // by what they follow, and where they go
  const auto copied = [&](Values values) {
    for (Value& value : values) value.node = copies[IdOf(*value.node)];
    return values;
  };
  for (const auto& node : graph.nodes) {
    const int task = tasks[IdOf(*node)];
    NodeSpec spec = CopySpec(*node, copied(node->inputs()));
    const auto await = [&](const Node& before) {
      if (tasks[IdOf(before)] == task || !follows_effect[IdOf(before)] || !leads_to_state[IdOf(*node)]) return;
      const Node*& signal = signals[{&before, task}];
      if (signal == nullptr) {
        const Attrs ends = {{"from", int64_t{tasks[IdOf(before)]}}, {"to", int64_t{task}}};
        signal = &to.Add({.op = "_Signal", .attrs = ends, .control_inputs = {copies[IdOf(before)]}}, before);
        to.targets.push_back(signal);
      }
      spec.control_inputs.push_back(signal);
    };
    for (const Node* control : node->control_inputs()) {
      spec.control_inputs.push_back(copies[IdOf(*control)]);
      await(*control);
    }
    // A tensor that travels is its own signal. One whose value is known does not travel, and a ref may be read sooner.
    for (const Value input : node->inputs()) {
      if (InfoOf(input).has_value() || FindVariable(input) != nullptr) await(*input.node);
    }
    if (Bodies* bodies = BodiesOf(*node)) {
      for (absl::StatusOr<Subgraph>& body : bodies->graphs) {
        if (body.ok()) body = AddSignals(*body, chooser, task, TaskChooser::FeedsOfBodies(*node, tasks));
      }
    }
    copies.push_back(&to.Add(std::move(spec), *node));
    HR_RETURN_IF_ERROR(copies.back()->status());
  }
  to.feeds = copied(graph.feeds);
  to.fetches = copied(graph.fetches);
  for (const Node* target : graph.targets) to.targets.push_back(copies[IdOf(*target)]);
  return to;
}

bool IsSignal(const Node& node) { return node.op_name() == "_Signal"; }

}  // namespace hr::distributed
