#include "graph/editor.h"

#include <mutex>

#include "absl/container/flat_hash_set.h"
#include "graph/infer.h"
#include "graph/op_record.h"
#include "graph/provenance.h"
#include "graph/signature.h"

namespace hr {

std::unique_ptr<Node> GraphEditor::Make(NodeSpec spec, const Node* origin) {
  auto node = std::make_unique<Node>();
  node->spec_ = std::move(spec);
  if (origin != nullptr) node->origin_ = origin->origin_;
  if (origin == nullptr) node->source_ = DeclaredAt::Current();
  if (origin != nullptr || !node->op_name().starts_with('_')) node->op_ = FindOp(node->op_name());
  if (node->op_ == nullptr) {
    node->status_ = Blame(*node, absl::NotFoundError("this op is not supported"));
    return node;
  }

  std::vector<DType> dtypes;
  absl::Status status = CheckSignature(*node->op_, node->spec_, dtypes);
  for (const DType dtype : dtypes) node->outputs_.push_back({.dtype = dtype});
  const auto inputs = InputInfos(*node);
  // A type stays open only behind an unknown op. The node is checked again when a feed has settled it.
  const bool typed = std::ranges::none_of(inputs, [](auto* input) { return input->dtype == kUnknownType; });
  if (status.ok() && typed) status = Infer(*node, inputs, absl::MakeSpan(node->outputs_), /*evaluate=*/true);
  node->status_ = Blame(*node, status);
  if (origin != nullptr) node->status_ = BeforePlacing(node->status_, inputs, origin->origin_->device());
  return node;
}

void GraphEditor::Publish(Graph& graph, std::vector<std::unique_ptr<Node>> nodes, std::string unread) {
  const std::unique_lock lock(graph.mutex_);
  // Free names are claimed first, so that a renamed node cannot take the name of a later one.
  std::vector<Node*> clashing;
  for (const auto& node : nodes) {
    if (!graph.by_name_.try_emplace(node->name(), node.get()).second) clashing.push_back(node.get());
  }
  for (Node* node : clashing) {
    const std::string wanted = node->name();
    do {
      node->spec_.name = absl::StrCat(wanted, "_", ++graph.last_suffix_[wanted]);
    } while (!graph.by_name_.try_emplace(node->name(), node).second);
  }
  for (auto& node : nodes) {
    node->graph_ = &graph;
    node->id_ = static_cast<int>(graph.nodes_.size());
    graph.nodes_.push_back(std::move(node));
  }
  if (!unread.empty()) graph.unread_.push_back(std::move(unread));
}

std::unique_ptr<Node> GraphEditor::MakeInternal(NodeSpec spec) {
  Node namesake;  // for its errors
  namesake.spec_ = {.op = spec.op, .name = spec.name};
  std::unique_ptr<Node> node = Make(std::move(spec), &namesake);
  node->origin_ = node.get();
  node->source_ = DeclaredAt::Current();
  return node;
}

const Node* GraphEditor::AddInternal(Graph& graph, NodeSpec spec, Region* region) {
  std::vector<std::unique_ptr<Node>> nodes;
  Node* node = nodes.emplace_back(MakeInternal(std::move(spec))).get();
  node->region_ = region;
  Publish(graph, std::move(nodes));
  return node;
}

const Node* GraphEditor::AddFault(Graph& graph, absl::Status error) {
  const auto node = std::make_shared<Node>();
  node->graph_ = &graph;
  node->status_ = std::move(error);
  node->outputs_.resize(1);
  Keep(graph, node);
  return node.get();
}

void GraphEditor::Keep(Graph& graph, std::shared_ptr<void> object) {
  const std::unique_lock lock(graph.mutex_);
  graph.kept_.push_back(std::move(object));
}

absl::Status GraphEditor::CheckMember(const Graph& graph, Value value, std::string_view user) {
  const bool listed = graph.contains(value.node);
  if (!listed && value.node != nullptr && value.node->graph_ == &graph) HR_RETURN_IF_ERROR(value.status());
  HR_REQUIRE(listed && value.index >= 0 && value.index < value.node->num_outputs(), user,
             ": an input is not a tensor of this graph");
  return absl::OkStatus();
}

std::string GraphEditor::UnusedScope(const Graph& graph, const std::string& scope) {
  absl::flat_hash_set<std::string_view> used;
  for (const Node* node : graph.nodes()) {
    const std::string_view name = node->name();
    if (name.starts_with(scope)) used.insert(name.substr(0, name.find('/', scope.size())));
  }
  std::string unused = scope;
  for (int suffix = 1; used.contains(unused); ++suffix) unused = absl::StrCat(scope, "_", suffix);
  return unused;
}

std::vector<std::string> GraphEditor::Unread(const Graph& graph) {
  const std::shared_lock lock(graph.mutex_);
  return graph.unread_;
}

std::string Label(const Node& node) {
  return absl::StrCat(GraphEditor::Origin(node).op_name(), " '", node.name(), "'");
}

absl::Status Blame(const Node& node, const absl::Status& status) {
  return status.ok() ? status : AddLine(Annotate(status, Label(node)), Provenance(node));
}

}  // namespace hr
