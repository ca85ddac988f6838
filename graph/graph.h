// The graph: nodes that are declared once and never change. It may grow while other threads read it.
#pragma once

#include <memory>
#include <shared_mutex>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "core/tensor.h"
#include "graph/attr.h"

namespace hr {

class GraphEditor;
class Node;
struct OpRecord;

namespace internal {

// What is known of a tensor before it is computed.
struct TensorInfo {
  DType dtype = kUnknownType;
  Shape shape = Shape::Unknown();
  Tensor value;
  bool partial = false;  // some elements of `value` are kUnknownElement

  bool has_value() const { return value && !partial; }
};

}  // namespace internal

// One output of a node.
struct Value {
  const Node* node = nullptr;
  int index = 0;

  // What is known before anything runs: kUnknownType and Shape::Unknown() at worst.
  DType dtype() const;
  const Shape& shape() const;
  std::string name() const;  // "node:0"

  bool operator==(const Value&) const = default;
  template <class H>
  friend H AbslHashValue(H hash, Value value) {
    return H::combine(std::move(hash), value.node, value.index);
  }
};
using Values = std::vector<Value>;

// A node to be added. Attrs that have defaults, or that follow from the inputs, may be left out.
struct NodeSpec {
  std::string op;
  Values inputs;
  Attrs attrs;
  std::string name;  // the op's name if empty
  std::string device;
  std::vector<const Node*> control_inputs;
};

class Node {
 public:
  const std::string& name() const { return origin_->spec_.name; }
  const std::string& op_name() const { return spec_.op; }
  const std::string& device() const { return origin_->spec_.device; }
  const Values& inputs() const { return spec_.inputs; }
  const std::vector<const Node*>& control_inputs() const { return spec_.control_inputs; }
  int num_outputs() const { return static_cast<int>(outputs_.size()); }
  Value output(int index = 0) const { return {this, index}; }

  // The node's attr, or the op's default; null if there is neither.
  const Attr* FindAttr(std::string_view name) const;
  // For an attr that the op declares with type T.
  template <class T>
  const T& attr(std::string_view name) const {
    const T* value = std::get_if<T>(FindAttr(name));
    HR_CHECK(value != nullptr);
    return *value;
  }

  // An unknown op, or a mistake in attrs, types or shapes. It matters only to a run that needs this node.
  const absl::Status& status() const { return status_; }

 private:
  friend class GraphEditor;
  friend struct Value;

  NodeSpec spec_;
  const OpRecord* op_ = nullptr;
  const Node* origin_ = this;  // the user's node, if this one is in a program's private graph
  int id_ = 0;
  absl::Status status_;
  absl::InlinedVector<internal::TensorInfo, 1> outputs_;
  std::string unread_;  // the fields of an imported NodeDef that we only carry
};

inline DType Value::dtype() const { return node->outputs_[index].dtype; }
inline const Shape& Value::shape() const { return node->outputs_[index].shape; }

// Thread-safe. Nodes live as long as their graph.
class Graph {
 public:
  // Adds a node whose inputs are in this graph. A name that is taken gets a suffix, such as "_1".
  // An error in the node is returned at once, and then nothing is added.
  absl::StatusOr<const Node*> Add(NodeSpec spec);

  // A name that is not found gives an error with a suggestion. "x" is short for the tensor "x:0".
  absl::StatusOr<const Node*> FindNode(std::string_view name) const;
  absl::StatusOr<Value> FindValue(std::string_view name) const;

  bool contains(const Node* node) const;
  // In the order in which they were added: but for the back edges of loops, inputs come first.
  std::vector<const Node*> nodes() const;

 private:
  friend class GraphEditor;

  const Node* Lookup(std::string_view name) const;
  std::string_view NearestName(std::string_view name) const;

  mutable std::shared_mutex mutex_;
  std::vector<std::unique_ptr<Node>> nodes_;
  absl::flat_hash_map<std::string_view, const Node*> by_name_;
  absl::flat_hash_map<std::string, int> last_suffix_;
  std::vector<std::string> unread_;  // of each imported GraphDef, all but the nodes
};

}  // namespace hr
