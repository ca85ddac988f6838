// The graph: nodes that are declared once. It may grow while other threads read it or run it.
//
// A node changes in two ways only: Graph::SetShape refines a shape, and Gradients adds outputs to a loop or a branch.
// Sessions are safe against both, but no other thread may be looking at that node.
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

class Graph;
class GraphEditor;
class Node;
struct OpRecord;
struct Region;
struct Source;

namespace internal {

// What is known of a tensor before it is computed.
struct TensorInfo {
  DType dtype = kUnknownType;
  Shape shape = Shape::Unknown();
  Tensor value;
  bool partial = false;  // `value` has gaps: see graph/infer.h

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

  Graph& graph() const;
  // The mistake that was made in building it, or in building what it depends on. See graph/build.h.
  const absl::Status& status() const;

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
  // The user's line, such as "train.py:31: y = tf.matmul(x, w)". Empty if it is not known: C++ needs the flag -g.
  std::string declared_at() const;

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
  Graph* graph_ = nullptr;    // null in a program's private graph
  Region* region_ = nullptr;  // the loop or branch that it is in
  const OpRecord* op_ = nullptr;
  const Node* origin_ = this;  // the user's node, if this one is in a program's private graph
  int id_ = 0;
  absl::Status status_;
  absl::InlinedVector<internal::TensorInfo, 1> outputs_;
  std::shared_ptr<const Source> source_;
  std::string unread_;  // the fields of an imported NodeDef that we only carry
};

inline DType Value::dtype() const { return node->outputs_[index].dtype; }
inline const Shape& Value::shape() const { return node->outputs_[index].shape; }
inline Graph& Value::graph() const { return *node->graph_; }
inline const absl::Status& Value::status() const { return node->status_; }

struct VariableInfo {
  Value value;
  const Node* initializer = nullptr;
  bool trainable = true;
};

// Thread-safe. Nodes live as long as their graph.
class Graph {
 public:
  // These follow the rules of graph/build.h.
  Value Constant(Tensor value);
  Value Placeholder(std::string name, DType dtype, Shape shape = Shape::Unknown());
  // State that a session keeps from run to run. It has no value there until its initializer has run.
  Value Variable(std::string name, Value initial, bool trainable = true);
  Value Variable(std::string name, Tensor initial, bool trainable = true);

  // Those that Variable() has made so far, and a new node that initialises them all.
  std::vector<VariableInfo> variables() const;
  const Node* Initializer();

  // Adds a node whose inputs are in this graph. A name that is taken gets a suffix, such as "_1".
  // An error in the node is returned at once, and then nothing is added.
  absl::StatusOr<const Node*> Add(NodeSpec spec);

  // `name`, or the first of `name_1`, `name_2`, ... that no node has and that was not claimed before. Case is ignored.
  std::string UniqueName(const std::string& name, bool claim = true);

  // Adds to what is known of a tensor's shape. A run checks the rank, and takes the sizes on trust.
  absl::Status SetShape(Value value, const Shape& shape);

  // A name that is not found gives an error with a suggestion. "x" is short for the tensor "x:0".
  absl::StatusOr<const Node*> FindNode(std::string_view name) const;
  absl::StatusOr<Value> FindValue(std::string_view name) const;

  bool contains(const Node* node) const;
  // In the order in which they were added: but for loops, inputs come first.
  std::vector<const Node*> nodes() const;

 private:
  friend class GraphEditor;

  const Node* Lookup(std::string_view name) const;
  std::string_view NearestName(std::string_view name) const;

  mutable std::shared_mutex mutex_;
  std::vector<std::unique_ptr<Node>> nodes_;
  absl::flat_hash_map<std::string_view, const Node*> by_name_;
  absl::flat_hash_map<std::string, int> last_suffix_;
  std::vector<std::string> unread_;               // of each imported GraphDef, all but the nodes
  absl::flat_hash_map<std::string, int> claims_;  // by lower-case name: the next suffix to try
  std::vector<VariableInfo> variables_;
  std::vector<std::shared_ptr<void>> kept_;  // faulty nodes and regions
  mutable std::shared_mutex edits_;          // held to change a node, and to read nodes that may change
};

}  // namespace hr
