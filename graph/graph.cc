#include "graph/graph.h"

#include <mutex>

#include "absl/strings/ascii.h"
#include "core/near_miss.h"
#include "graph/build_state.h"
#include "graph/editor.h"
#include "graph/extend.h"
#include "graph/op_record.h"
#include "graph/region.h"
#include "graph/tensor_name.h"

namespace hr {
namespace {

// Constants, placeholders and variables are the same in every iteration and branch.
bool BelongsOutside(const NodeSpec& spec) {
  const OpRecord* op = FindOp(spec.op);
  return op != nullptr && spec.inputs.empty() && spec.control_inputs.empty() && !op->outputs.empty() &&
         (!op->stateful || op->must_be_fed || op->declares_variable);
}

}  // namespace

std::string Value::name() const { return absl::StrCat(node->name(), ":", index); }

const Attr* Node::FindAttr(std::string_view name) const {
  if (const auto given = spec_.attrs.find(name); given != spec_.attrs.end()) return &given->second;
  const AttrRecord* declared = op_ != nullptr ? op_->FindAttr(name) : nullptr;
  return declared != nullptr && declared->has_default ? &declared->example : nullptr;
}

absl::StatusOr<const Node*> Graph::Add(NodeSpec spec) {
  if (spec.name.empty()) spec.name = spec.op;
  HR_RETURN_IF_ERROR(CheckNodeName(spec.name));
  const std::string label = absl::StrCat(spec.op, " '", spec.name, "'");
  if (Amender* amender = CurrentAmender(*this)) amender->Amend(spec);
  Region* region = BelongsOutside(spec) ? nullptr : CurrentRegion(*this);
  for (Value& input : spec.inputs) {
    HR_RETURN_IF_ERROR(GraphEditor::CheckMember(*this, input, label));
    const absl::StatusOr<Value> reached = Reach(input, region);
    HR_RETURN_IF_ERROR(Annotate(reached.status(), label));
    input = *reached;
  }
  for (const Node*& input : spec.control_inputs) {
    if (input != nullptr && !contains(input)) HR_RETURN_IF_ERROR(input->status());
    HR_REQUIRE(contains(input), label, ": a control input is not a node of this graph");
    const absl::StatusOr<const Node*> reached = Reach(*input, region);
    HR_RETURN_IF_ERROR(Annotate(reached.status(), label));
    input = *reached;
  }
  std::vector<std::unique_ptr<Node>> nodes;
  Node* node = nodes.emplace_back(GraphEditor::Make(std::move(spec))).get();
  HR_RETURN_IF_ERROR(node->status());
  GraphEditor::Home(*node) = region;
  GraphEditor::Publish(*this, std::move(nodes));
  return node;
}

std::string Graph::UniqueName(const std::string& name, bool claim) {
  const std::unique_lock lock(mutex_);
  const std::string key = absl::AsciiStrToLower(name);
  const auto first = claims_.find(key);
  int suffix = first == claims_.end() ? 0 : first->second;
  const auto with_suffix = [&](const std::string& stem) { return suffix > 0 ? absl::StrCat(stem, "_", suffix) : stem; };
  while (claims_.contains(with_suffix(key)) || by_name_.contains(with_suffix(name))) ++suffix;
  if (claim) {
    claims_[with_suffix(key)] = 1;
    claims_[key] = suffix + 1;
  }
  return with_suffix(name);
}

absl::Status Graph::SetShape(Value value, const Shape& shape) {
  HR_RETURN_IF_ERROR(GraphEditor::CheckMember(*this, value, "SetShape"));
  const std::optional<Shape> merged = Merge(value.shape(), shape);
  HR_REQUIRE(merged, "'", value.name(), "' has shape ", value.shape(), ", which is not compatible with ", shape);
  if (*merged == value.shape() && merged->HasSameNames(value.shape())) return absl::OkStatus();
  const auto lock = GraphEditor::LockToEdit(*this);
  Node& node = GraphEditor::Published(*value.node);
  GraphEditor::Outputs(node)[value.index].shape = *merged;
  // Under this attr, the refinement survives an export.
  std::vector<Shape> shapes;
  for (const TensorInfo& output : GraphEditor::Outputs(node)) shapes.push_back(output.shape);
  GraphEditor::Spec(node).attrs["_output_shapes"] = std::move(shapes);
  return absl::OkStatus();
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
