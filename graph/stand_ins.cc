#include "graph/stand_ins.h"

#include "graph/subgraph.h"

namespace hr {

void StandIns::Adopt(const Node& node, Node& copy, const Place& at) {
  std::ranges::copy(Controls(node.control_inputs(), at), std::back_inserter(GraphEditor::Spec(copy).control_inputs));
  nodes_[&node] = &copy;
  // Both ports of a Switch are the one value: the guards of its readers tell them apart.
  for (int i = 0; i < node.num_outputs(); ++i) values_[node.output(i)] = copy.output(i < copy.num_outputs() ? i : 0);
}

Value StandIns::Read(Value value, const Place& at) {
  if (demand_.IsFed(value)) return value;
  const Value copy = values_.at(value);
  // Its way through other branches may have hidden its rank.
  if (value.index >= value.node->num_outputs() || copy.shape().has_rank() || !value.shape().has_rank()) return copy;
  return sketch_.Identity(*value.node, at.region, copy, InfoOf(value)).output();
}

Value StandIns::Alive(Value value, const Place& at) {
  const auto read = [&](const Place& inner) { return Values{Read(value, inner)}; };
  const auto fail = [&](const Place& inner) {
    const std::string message = absl::StrCat("'", value.name(), "' has no value, since its branch was not taken");
    return Values{sketch_.Failure(*value.node, inner.region, value.dtype(), message)};
  };
  return IfAlive(value, at, read, fail, value.shape())[0];
}

Nodes StandIns::Controls(absl::Span<const Node* const> nodes, const Place& at) const {
  Nodes controls;
  for (const Node* node : nodes) {
    const auto copy = nodes_.find(node);
    if (copy == nodes_.end() || !Encloses(RegionOf(*copy->second), at.region)) continue;
    controls.push_back(copy->second);
    // One from outside is a control input of the enclosing While or If too.
    const Region* home = RegionOf(*copy->second);
    for (const Region* inner = at.region; inner != home; inner = inner->parent) {
      if (inner->parent == home)
        GraphEditor::Spec(GraphEditor::Published(*inner->owner)).control_inputs.push_back(copy->second);
    }
  }
  return controls;
}

Node& StandIns::Branch(const Node& origin, Literal test, const Place& at) {
  Node& branch = sketch_.Flow(origin, at.region, /*repeats=*/false);
  GraphEditor::Spec(branch).inputs = {Read(guards_.Predicate(test), at)};
  return branch;
}

Values StandIns::IfAlive(Value value, const Place& at, Builder then, Builder otherwise, const Shape& shape) {
  const Guard guard = guards_.Of(value);
  if (guard.Contradicts(at.known)) return otherwise(at);
  const std::optional<Literal> open = guard.FirstOpen(at.known);
  if (!open) return then(at);
  Node& branch = Branch(*value.node, *open | 1, at);
  for (int side = 0; side < 2; ++side) {
    const Place inner = at.Side(branch, side, (*open | 1) ^ side);
    inner.region->results = IfAlive(value, inner, then, otherwise, shape);
  }
  for (const Value result : FlowOf(branch)->regions[0].results) {
    GraphEditor::Outputs(branch).push_back({result.dtype(), shape});
  }
  return OutputsOf(branch);
}

}  // namespace hr
