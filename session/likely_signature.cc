#include "session/likely_signature.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/match.h"
#include "graph/old_flow.h"
#include "graph/op_record.h"
#include "graph/subgraph.h"
#include "session/node_roles.h"

namespace hr {
namespace {

using NodeSet = absl::flat_hash_set<const Node*>;

bool MustBeFed(const Node& node) { return OpOf(node) != nullptr && OpOf(node)->must_be_fed; }

// Stray constants and placeholders count only if there is nothing else.
Values Unread(const std::vector<const Node*>& nodes, const NodeSet& imported) {
  NodeSet read;
  for (const Node* node : nodes) {
    for (const Value input : node->inputs()) read.insert(input.node);
    // A node that only a NoOp waits for may still be an output.
    if (node->num_outputs() > 0) read.insert(node->control_inputs().begin(), node->control_inputs().end());
  }
  Values outputs, sources;
  for (const Node* node : nodes) {
    // A loop's Merge reads its NextIteration, even if that Merge is not among the nodes.
    if (read.contains(node) || !imported.contains(node) || OldOpOf(*node) == OldOp::kNextIteration) continue;
    Values& list = node->inputs().empty() && OpOf(*node) != nullptr ? sources : outputs;
    for (int i = 0; i < node->num_outputs(); ++i) {
      if (const Value value = node->output(i); value.dtype() != kResource && value.dtype() != kVariant)
        list.push_back(value);
    }
  }
  return outputs.empty() ? sources : outputs;
}

bool IsForTraining(const Node& node) {
  if (OpOf(node) == nullptr || node.op_name().ends_with("Summary") || node.op_name() == "RestoreV2") return true;
  if (node.op_name().starts_with("Queue")) return true;
  return HasEffect(node) || node.name().starts_with("gradients") || absl::StrContains(node.name(), "/gradients");
}

// What is computed from placeholders, by nodes that do not train.
std::vector<const Node*> Inference(const std::vector<const Node*>& nodes) {
  NodeSet training, fed;
  std::vector<const Node*> kept;
  for (const Node* node : nodes) {
    const auto reads = [&](const NodeSet& set) {
      return std::ranges::any_of(node->inputs(), [&](Value input) { return set.contains(input.node); });
    };
    if (IsForTraining(*node) || reads(training)) {
      training.insert(node);
    } else if (MustBeFed(*node) || reads(fed)) {
      fed.insert(node);
      kept.push_back(node);
    }
  }
  return kept;
}

std::string KeyOf(Value value) { return value.index == 0 ? value.node->name() : value.name(); }

}  // namespace

Values LikelyOutputs(const Graph& graph, const ImportedNodes& nodes, ModelFormat format) {
  NodeSet imported;
  for (const auto& [name, node] : nodes) imported.insert(node);
  return Unread(format == ModelFormat::kGraph ? graph.nodes() : Inference(graph.nodes()), imported);
}

Signature SignatureOf(const Values& outputs) {
  Signature signature;
  for (const Value output : outputs) signature.outputs[KeyOf(output)] = SpecOf(output);
  for (const Node* node : NeededNodes({}, outputs, {})) {
    if (node->status().ok() && (MustBeFed(*node) || node->op_name() == "PlaceholderWithDefault"))
      signature.inputs[node->name()] = SpecOf(node->output());
  }
  return signature;
}

TensorSpec SpecOf(Value value) { return {.tensor = value.name(), .dtype = value.dtype(), .shape = value.shape()}; }

}  // namespace hr
