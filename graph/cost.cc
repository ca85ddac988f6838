#include "graph/cost.h"

#include "graph/op_record.h"
#include "graph/sources.h"
#include "graph/subgraph.h"

namespace hr {
namespace {

int64_t CountKernel(const NodeContext& c) {
  const OpRecord& op = *OpOf(c.node());
  const bool of_floats = c.num_inputs() > 0 && (kFloats | kComplexes).contains(c.input_type(-1));
  if (!op.flops) return op.pointwise && of_floats ? c.output().num_elements() : 0;
  for (int i = 0; i < c.num_inputs(); ++i) {
    if (!c.input(i).known()) return -1;
  }
  return c.num_outputs() == 0 || c.output().known() ? op.flops(c) : -1;
}

// The node by itself, on inputs of which just as much is known.
Subgraph Alone(const NodeContext& c) {
  Subgraph graph;
  Values inputs;
  for (int i = 0; i < c.num_inputs(); ++i) {
    const NodeSpec spec = c.value(i) ? ConstSpec(*c.value(i)) : PlaceholderSpec(c.input_type(i), c.input(i));
    inputs.push_back(graph.Add(spec, c.node()).output());
  }
  graph.targets.push_back(&graph.Add(CopySpec(c.node(), std::move(inputs)), c.node()));
  return graph;
}

}  // namespace

int64_t CountFlops(const NodeContext& c) {
  const Node& node = c.node();
  if (OpOf(node) == nullptr || !node.status().ok()) return 0;
  if (FindLowering(node) == nullptr) return CountKernel(c);
  for (int i = 0; i < c.num_inputs(); ++i) {
    if (c.input_type(i) == kUnknownType) return -1;
    if (InputArg(node, i).is_ref || c.input_type(i) == kResource) return 0;  // its lowering needs a whole program
  }
  const Subgraph alone = Alone(c);
  if (!std::ranges::all_of(alone.nodes, [](const auto& part) { return part->status().ok(); })) return -1;
  const absl::StatusOr<Subgraph> lowered = Lower(alone, /*simplify=*/false);
  if (!lowered.ok()) return -1;
  Dim total = 0;
  for (const Node* part : lowered->LiveNodes()) total = total + CountFlops(*part);
  return total.size();
}

int64_t CountFlops(const Node& node) {
  auto outputs = GraphEditor::Outputs(node);
  return CountFlops({node, InputInfos(node), absl::MakeSpan(outputs)});
}

}  // namespace hr
