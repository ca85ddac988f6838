#include "distributed/hoist.h"

#include "absl/container/flat_hash_set.h"
#include "graph/op_record.h"
#include "graph/sources.h"
#include "graph/variables.h"

namespace hr::distributed {
namespace {

void ListWrites(const Bodies& bodies, absl::flat_hash_set<std::string>& keys) {
  for (const absl::StatusOr<Subgraph>& body : bodies.graphs) {
    for (const Node* node : body.ok() ? body->LiveNodes() : std::vector<const Node*>()) {
      if (const Bodies* inner = BodiesOf(*node)) ListWrites(*inner, keys);
      for (const Value input : MayHaveEffect(*node) ? node->inputs() : Values()) {
        if (const Node* variable = FindVariable(input)) keys.insert(VariableKey(*variable));
      }
    }
  }
}

// Makes each read that can go one more feed of both bodies, and adds the read itself to `outer` and to `inputs`.
absl::Status Hoist(Bodies& bodies, const TaskChooser& chooser, int home, const std::vector<int>& feeds, Subgraph& outer,
                   Values& inputs) {
  if (!bodies.graphs[0].ok() || !bodies.graphs[1].ok()) return absl::OkStatus();
  absl::flat_hash_set<std::string> written;
  ListWrites(bodies, written);
  for (int side = 0; side < 2; ++side) {
    Subgraph &body = *bodies.graphs[side], &other = *bodies.graphs[1 - side];
    HR_ASSIGN_OR_RETURN(const Assignment tasks, chooser.Assign(body, home, feeds));
    for (const Node* node : body.LiveNodes()) {
      if (!OpOf(*node)->reads_variable || tasks[IdOf(*node)] == home) continue;
      const Node& variable = *FindVariable(node->inputs()[0]);
      if (written.contains(VariableKey(variable))) continue;
      const Value handle = outer.Add(CopySpec(variable, {}), variable).output();
      const Value read = inputs.emplace_back(outer.Add(CopySpec(*node, {handle}), *node).output());
      const NodeSpec feed = PlaceholderSpec(read.dtype(), read.shape());
      other.feeds.push_back(other.Add(feed, *node).output());
      // It is changed where it is, so that its readers need not be.
      const int id = IdOf(*node);
      *body.nodes[id] = *GraphEditor::Make(feed, node);
      GraphEditor::Id(*body.nodes[id]) = id;
      body.feeds.push_back(node->output());
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Subgraph> HoistRemoteReads(const Subgraph& graph, const TaskChooser& chooser, int home,
                                          const std::vector<int>& feeds) {
  HR_ASSIGN_OR_RETURN(const Assignment tasks, chooser.Assign(graph, home, feeds));
  return Transform(graph, [&](const Node& node, Values inputs, Subgraph& to) -> absl::StatusOr<Values> {
    Bodies* bodies = BodiesOf(node);
    if (bodies == nullptr) return OutputsOf(to.Add(CopySpec(node, std::move(inputs)), node));
    const int task = tasks[IdOf(node)];
    const std::vector<int> inner_feeds = TaskChooser::FeedsOfBodies(node, tasks);
    for (absl::StatusOr<Subgraph>& body : bodies->graphs) {
      if (body.ok()) body = HoistRemoteReads(*body, chooser, task, inner_feeds);
    }
    if (FirstFeed(node) == 0) HR_RETURN_IF_ERROR(Hoist(*bodies, chooser, task, inner_feeds, to, inputs));
    NodeSpec spec = CopySpec(node, std::move(inputs));
    spec.attrs.erase("T");
    return OutputsOf(to.Add(std::move(spec), node));
  });
}

}  // namespace hr::distributed
