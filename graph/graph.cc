#include "graph/graph.h"

#include <mutex>

#include "core/near_miss.h"
#include "graph/editor.h"
#include "graph/op_record.h"
#include "graph/tensor_name.h"

namespace hr {

std::string Value::name() const { return absl::StrCat(node->name(), ":", index); }

const Attr* Node::FindAttr(std::string_view name) const {
  if (const auto given = spec_.attrs.find(name); given != spec_.attrs.end()) return &given->second;
  const AttrRecord* declared = op_ != nullptr ? op_->FindAttr(name) : nullptr;
  return declared != nullptr && declared->has_default ? &declared->example : nullptr;
}

absl::StatusOr<const Node*> Graph::Add(NodeSpec spec) {
  if (spec.name.empty()) spec.name = spec.op;
  HR_RETURN_IF_ERROR(CheckNodeName(spec.name));
  for (const Value input : spec.inputs) {
    HR_REQUIRE(contains(input.node) && input.index >= 0 && input.index < input.node->num_outputs(), spec.op, " '",
               spec.name, "': an input is not a tensor of this graph");
  }
  for (const Node* input : spec.control_inputs) {
    HR_REQUIRE(contains(input), spec.op, " '", spec.name, "': a control input is not a node of this graph");
  }
  std::vector<std::unique_ptr<Node>> nodes;
  const Node* node = nodes.emplace_back(GraphEditor::Make(std::move(spec))).get();
  HR_RETURN_IF_ERROR(node->status());
  GraphEditor::Publish(*this, std::move(nodes));
  return node;
}

absl::StatusOr<const Node*> Graph::FindNode(std::string_view name) const {
  if (const Node* node = Lookup(name)) return node;
  const std::string_view guess = NearestName(ParseTensorName(name).node);
  return absl::NotFoundError(absl::StrCat("No node '", name, "' in the graph.", DidYouMean(guess)));
}

absl::StatusOr<Value> Graph::FindValue(std::string_view name) const {
  const TensorName parts = ParseTensorName(name);
  const Node* node = Lookup(parts.node);
  if (node != nullptr && parts.index < node->num_outputs()) return node->output(parts.index);

  std::string hint;
  if (node != nullptr && !node->status().ok()) {
    hint = absl::StrCat(" ", node->status().message());
  } else if (node != nullptr) {
    hint = absl::StrCat(" ", Label(*node), " has ", node->num_outputs(),
                        node->num_outputs() == 1 ? " output." : " outputs.");
  } else if (const std::string_view guess = NearestName(parts.node); !guess.empty()) {
    hint = DidYouMean(absl::StrCat(guess, name.substr(parts.node.size())));
  }
  return absl::NotFoundError(absl::StrCat("No tensor '", name, "' in the graph.", hint));
}

bool Graph::contains(const Node* node) const {
  const std::shared_lock lock(mutex_);
  return node != nullptr && IdOf(*node) < nodes_.size() && nodes_[IdOf(*node)].get() == node;
}

std::vector<const Node*> Graph::nodes() const {
  const std::shared_lock lock(mutex_);
  std::vector<const Node*> nodes;
  nodes.reserve(nodes_.size());
  for (const auto& node : nodes_) nodes.push_back(node.get());
  return nodes;
}

const Node* Graph::Lookup(std::string_view name) const {
  const std::shared_lock lock(mutex_);
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : found->second;
}

std::string_view Graph::NearestName(std::string_view name) const {
  std::vector<std::string_view> names;
  for (const Node* node : nodes()) names.emplace_back(node->name());
  return NearMiss(name, names);
}

}  // namespace hr
