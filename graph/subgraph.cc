#include "graph/subgraph.h"

#include <utility>

#include "graph/op_record.h"

namespace hr {

const Node& Subgraph::Add(NodeSpec spec, const Node& origin) {
  Node& node = *nodes.emplace_back(GraphEditor::Make(std::move(spec), &origin));
  // Names have served once the user's nodes are checked, and a lowering owes them nothing.
  for (TensorInfo& output : GraphEditor::Outputs(node)) output.shape.ForgetNames();
  GraphEditor::Id(node) = static_cast<int>(nodes.size()) - 1;
  return node;
}

std::vector<const Node*> Subgraph::LiveNodes() const {
  std::vector<bool> live(nodes.size());
  for (const Value feed : feeds) live[IdOf(*feed.node)] = true;
  for (const Value fetch : fetches) live[IdOf(*fetch.node)] = true;
  for (const Node* target : targets) live[IdOf(*target)] = true;
  std::vector<const Node*> order;
  for (size_t id = nodes.size(); id-- > 0;) {
    if (!live[id]) continue;
    order.push_back(nodes[id].get());
    for (const Value input : nodes[id]->inputs()) live[IdOf(*input.node)] = true;
  }
  std::ranges::reverse(order);
  return order;
}

Bodies* BodiesOf(const Node& node) {
  const auto* attachment = std::get_if<internal::Attachment>(node.FindAttr("bodies"));
  return attachment != nullptr ? static_cast<Bodies*>(attachment->object.get()) : nullptr;
}

NodeSpec CopySpec(const Node& node, Values inputs) {
  NodeSpec spec = {.op = node.op_name(), .inputs = std::move(inputs)};
  // Attrs that the op does not declare mean nothing to it, and would keep equal nodes apart.
  for (const auto& attr : AttrsOf(node)) {
    if (OpOf(node) == nullptr || OpOf(node)->FindAttr(attr.first) != nullptr) spec.attrs.insert(spec.attrs.end(), attr);
  }
  return spec;
}

Values OutputsOf(const Node& node) {
  Values outputs(std::max(1, node.num_outputs()));
  for (int i = 0; i < outputs.size(); ++i) outputs[i] = node.output(i);
  return outputs;
}

absl::StatusOr<Subgraph> Transform(const Subgraph& from,
                                   absl::FunctionRef<absl::StatusOr<Values>(const Node&, Values, Subgraph&)> replace) {
  Subgraph to;
  std::vector<Values> replacements(from.nodes.size());
  const auto replaced = [&](Values values) {
    for (Value& value : values) value = replacements[IdOf(*value.node)][value.index];
    return values;
  };
  for (const Node* node : from.LiveNodes()) {
    const size_t first = to.nodes.size();
    HR_ASSIGN_OR_RETURN(replacements[IdOf(*node)], replace(*node, replaced(node->inputs()), to));
    for (size_t id = first; id < to.nodes.size(); ++id) HR_RETURN_IF_ERROR(to.nodes[id]->status());
  }
  to.feeds = replaced(from.feeds);
  to.fetches = replaced(from.fetches);
  std::vector<bool> listed(to.nodes.size());
  for (const Node* target : from.targets) {
    for (const Value value : std::exchange(replacements[IdOf(*target)], {})) {
      if (!listed[IdOf(*value.node)]) to.targets.push_back(value.node);
      listed[IdOf(*value.node)] = true;
    }
  }
  return to;
}

}  // namespace hr
