// Declaring nodes as one writes formulas: `Build("Tanh", {x * 2 + 1})`. ops/builders.h names the everyday ops.
//
// Nothing here returns a Status. A mistake gives a faulty Value, whose status() says what went wrong. Whatever is built
// from it is faulty in the same way, and Gradients and Session::Run return that status.
//
// The same functions serve in a gradient and in a lowering, where a mistake is reported in the name of the node.
#pragma once

#include <concepts>
#include <initializer_list>
#include <string>
#include <variant>
#include <vector>

#include "graph/graph.h"

namespace hr {

// An input of a node that is being built. All but a Value become constants, and plain numbers take the type that the
// op wants there: that of the other inputs, or else int32 or float32.
class Operand {
 public:
  Operand(Value value) : content_(value) {}
  Operand(Tensor tensor) : content_(std::move(tensor)) {}
  template <std::integral T>
  Operand(T number) : content_(Tensor::Scalar<int64_t>(number)), plain_(true) {}
  Operand(double number) : content_(Tensor::Scalar(number)), plain_(true) {}
  Operand(const Ints& numbers) : content_(Tensor::Of<int64_t>({std::ssize(numbers)}, numbers)), plain_(true) {}
  Operand(std::initializer_list<int64_t> numbers) : Operand(Ints(numbers)) {}

  const Value* value() const { return std::get_if<Value>(&content_); }
  const Tensor* tensor() const { return std::get_if<Tensor>(&content_); }
  bool plain() const { return plain_; }

 private:
  std::variant<Value, Tensor> content_;
  bool plain_ = false;
};

// A node's inputs, with its lists spread out.
struct Operands : std::vector<Operand> {
  Operands() = default;
  Operands(std::initializer_list<Operand> operands) : std::vector<Operand>(operands) {}
  Operands(const Values& list) : std::vector<Operand>(list.begin(), list.end()) {}
  Operands(const Values& list, std::initializer_list<Operand> rest) : Operands(list) { insert(end(), rest); }
};

struct ScopeOptions {
  std::string name;                // goes before the names of nodes, with a suffix if it is in use
  std::string device;              // empty keeps that of the enclosing scope
  std::vector<const Node*> after;  // control inputs
};

// While it lives, its options apply to the nodes that this thread builds in the graph. Scopes nest.
class Scope {
 public:
  explicit Scope(Graph& graph, const ScopeOptions& options = {});
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope();
};

// These add a node to the graph of its inputs. If none is a Value, there must be a Scope to say which graph is meant.
Value Build(std::string op, const Operands& inputs, Attrs attrs = {});
Values BuildAll(std::string op, const Operands& inputs, Attrs attrs = {});
// For an op without outputs. Not for lowerings, which use BuildAll.
const Node* BuildNode(std::string op, const Operands& inputs, Attrs attrs = {});

// These two need a Scope, a gradient or a lowering around them.
Value Constant(Tensor value);
Value Fault(absl::Status error);

// The same tensor under a name of your choice, to fetch or export it by.
Value Named(std::string name, Value value);
// A node that does nothing, once these have run.
const Node* Group(Graph& graph, std::vector<const Node*> nodes, std::string name = "group_deps");

// As in NumPy, but that `/` on integers rounds towards zero. `==` compares handles: see Equal.
Value operator-(Value x);
Value operator+(const Operand& x, const Operand& y);
Value operator-(const Operand& x, const Operand& y);
Value operator*(const Operand& x, const Operand& y);
Value operator/(const Operand& x, const Operand& y);
Value operator<(const Operand& x, const Operand& y);
Value operator<=(const Operand& x, const Operand& y);
Value operator>(const Operand& x, const Operand& y);
Value operator>=(const Operand& x, const Operand& y);

// The sizes of `x` as an int32 vector, and zeros of its shape. Both are constants if the shape is known, and neither
// makes a loop keep `x` for its gradient.
Value ShapeOf(Value x);
Value ZerosLike(Value x);

}  // namespace hr
