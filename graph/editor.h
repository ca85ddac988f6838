// The engine's own access to nodes and graphs.
#pragma once

#include <memory>
#include <mutex>
#include <shared_mutex>
#include <string>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "graph/graph.h"

namespace hr {

using internal::TensorInfo;

class GraphEditor {
 public:
  // A node in no graph yet, with its attrs checked and its outputs inferred. An error goes into its status.
  // A node with an `origin` stands for that node in a program, and may use the ops that start with "_".
  static std::unique_ptr<Node> Make(NodeSpec spec, const Node* origin = nullptr);

  // Adds all the nodes at once, renaming those whose names are taken.
  static void Publish(Graph& graph, std::vector<std::unique_ptr<Node>> nodes, std::string unread = "");

  // These make and add a node of an op that users may not name.
  static std::unique_ptr<Node> MakeInternal(NodeSpec spec);
  static const Node* AddInternal(Graph& graph, NodeSpec spec, Region* region);
  // A node that the graph does not list, and that only carries `error`.
  static const Node* AddFault(Graph& graph, absl::Status error);
  // Keeps an object alive for as long as the graph.
  static void Keep(Graph& graph, std::shared_ptr<void> object);
  // The kept objects that were handed over as a std::unique_ptr<T>.
  template <class T>
  static std::vector<const T*> Kept(const Graph& graph) {
    const std::shared_lock lock(graph.mutex_);
    std::vector<const T*> objects;
    for (const std::shared_ptr<void>& object : graph.kept_) {
      if (std::get_deleter<std::default_delete<T>>(object)) objects.push_back(static_cast<const T*>(object.get()));
    }
    return objects;
  }

  // A faulty value's own error, or one in the name of `user` if the value is not the graph's.
  static absl::Status CheckMember(const Graph& graph, Value value, std::string_view user);

  // A published node may be changed under the first lock. Sessions and exports read nodes under the second.
  static auto LockToEdit(Graph& graph) { return std::unique_lock(graph.edits_); }
  static auto LockToRead(const Graph& graph) { return std::shared_lock(graph.edits_); }
  static Node& Published(const Node& node) { return const_cast<Node&>(node); }

  // `scope`, or the first of `scope_1`, `scope_2`, ... that no node's name starts with.
  static std::string UnusedScope(const Graph& graph, const std::string& scope);

  static const Node* Lookup(const Graph& graph, std::string_view name) { return graph.Lookup(name); }
  // Of each imported GraphDef, all but the nodes. These are light, and the graph keeps their LargeConstants.
  static std::vector<std::string> Unread(const Graph& graph);

  // These give a mutable field of a mutable node, which must not have been published.
  static auto& Spec(auto& node) { return node.spec_; }
  static auto& Op(auto& node) { return node.op_; }
  static auto& Home(auto& node) { return node.region_; }
  static auto& Status(auto& node) { return node.status_; }
  static auto& Id(auto& node) { return node.id_; }
  static auto& Outputs(auto& node) { return node.outputs_; }
  static auto& UnreadFields(auto& node) { return node.unread_; }
  static auto& SourceOf(auto& node) { return node.source_; }
  static const Node& Origin(const Node& node) { return *node.origin_; }
};

// Null if the op is unknown.
inline const OpRecord* OpOf(const Node& node) { return GraphEditor::Op(node); }
// The node's place in its graph.
inline int IdOf(const Node& node) { return GraphEditor::Id(node); }
// Those that were given or inferred, without the defaults.
inline const Attrs& AttrsOf(const Node& node) { return GraphEditor::Spec(node).attrs; }
inline const TensorInfo& InfoOf(Value value) { return GraphEditor::Outputs(*value.node)[value.index]; }
inline auto InputInfos(const Node& node) {
  absl::InlinedVector<const TensorInfo*, 8> infos;
  for (const Value input : node.inputs()) infos.push_back(&InfoOf(input));
  return infos;
}

// The node as its user knows it, such as "MatMul 'dense/MatMul'".
std::string Label(const Node& node);
// `status` with the node's label in front, and the line that declared it behind.
absl::Status Blame(const Node& node, const absl::Status& status);

}  // namespace hr
