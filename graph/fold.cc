#include "graph/op_record.h"
#include "graph/prepare.h"
#include "graph/sources.h"
#include "graph/subgraph.h"

namespace hr {
namespace {

// Folding runs on one thread and its results stay in memory, so it leaves large jobs to the run.
bool IsWorthFolding(const Node& node, absl::Span<const Tensor> inputs) {
  constexpr int64_t kAlwaysFits = 1 << 18;  // elements
  int64_t read = 0;
  for (const Tensor& input : inputs) read += input.num_elements();
  Dim written = 0;
  for (int i = 0; i < node.num_outputs(); ++i) written = written + node.output(i).shape().num_elements();
  const OpRecord& op = *OpOf(node);
  const bool linear = op.pointwise || op.rearranges;
  return written.size() <= kAlwaysFits + (linear ? read : 0) && (linear || read <= kAlwaysFits);
}

class Folder {
 public:
  Folder(const Subgraph& graph, ConstantCache& constants, Stop& stop)
      : constants_(constants), stop_(stop), values_(graph.nodes.size()), readers_(graph.nodes.size()) {
    const std::vector<const Node*> nodes = graph.LiveNodes();
    for (const Node* node : nodes) {
      for (const Value input : node->inputs()) ++readers_[IdOf(*input.node)];
    }
    for (const Value fetch : graph.fetches) ++readers_[IdOf(*fetch.node)];
    for (const Node* node : nodes) Visit(*node);
  }

  absl::StatusOr<Values> Replace(const Node& node, Values inputs, Subgraph& to) {
    const std::optional<std::vector<Tensor>>& values = values_[IdOf(node)];
    if (!values) return OutputsOf(to.Add(CopySpec(node, std::move(inputs)), node));
    if (readers_[IdOf(node)] == 0) {  // the stand-in is never read
      if (!unread_) unread_ = to.Add(ConstSpec(Tensor::Scalar(false)), node).output();
      return Values(std::max(1, node.num_outputs()), *unread_);
    }
    Values outputs;
    for (const Tensor& value : *values) {
      constexpr int64_t kWorthSharing = 1024;  // bytes
      const bool computed = !InfoOf(node.output()).has_value() && value.num_bytes() >= kWorthSharing;
      outputs.push_back(to.Add(ConstSpec(computed ? constants_.Intern(value) : value), node).output());
    }
    return outputs;
  }

 private:
  void Visit(const Node& node) {
    if (OpOf(node)->stateful || OpOf(node)->holds_outputs || node.num_outputs() == 0) return;
    values_[IdOf(node)] = Compute(node);
    if (!values_[IdOf(node)]) return;
    for (const Value input : node.inputs()) {
      std::optional<std::vector<Tensor>>& values = values_[IdOf(*input.node)];
      if (--readers_[IdOf(*input.node)] == 0 && values) values->clear();
    }
  }

  std::optional<std::vector<Tensor>> Compute(const Node& node) const {
    std::vector<Tensor> tensors;
    if (const auto& outputs = GraphEditor::Outputs(node); std::ranges::all_of(outputs, &TensorInfo::has_value)) {
      for (const TensorInfo& output : outputs) tensors.push_back(output.value);
      return tensors;
    }
    for (const Value input : node.inputs()) {
      const std::optional<std::vector<Tensor>>& values = values_[IdOf(*input.node)];
      if (!values) return std::nullopt;
      tensors.push_back((*values)[input.index]);
    }
    if (!IsWorthFolding(node, tensors) || stop_.Poll()) return std::nullopt;
    // An error is left for the run, which reports it in its turn.
    absl::StatusOr<std::vector<Tensor>> results = Evaluate(node, tensors, stop_);
    return results.ok() ? std::optional(*std::move(results)) : std::nullopt;
  }

  ConstantCache& constants_;
  Stop& stop_;
  std::vector<std::optional<std::vector<Tensor>>> values_;  // by node; emptied when the last reader has been folded
  std::vector<int> readers_;                                // by node: those that have not been folded
  std::optional<Value> unread_;
};

}  // namespace

absl::StatusOr<Subgraph> Fold(const Subgraph& from, ConstantCache& constants, Stop& stop) {
  Folder folder(from, constants, stop);
  if (stop.Poll()) return stop.status();
  return Transform(
      from, [&](const Node& node, Values inputs, Subgraph& to) { return folder.Replace(node, std::move(inputs), to); });
}

}  // namespace hr
