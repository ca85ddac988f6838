// Variables: the nodes that declare them, and their values in a session.
#pragma once

#include <memory>
#include <mutex>
#include <shared_mutex>
#include <string>

#include "graph/kernel.h"

namespace hr {

// The VariableV2 or VarHandleOp behind a ref or a handle; null if it is neither. Its attrs give `dtype` and `shape`.
const Node* FindVariable(Value value);
// The value of a variable: a new read of a handle, or else the tensor itself. It follows the rules of graph/build.h.
Value ReadVariable(Value variable);
// What a declared variable is known by in a session.
std::string VariableKey(const Node& declaration);
// The same as FindVariable for a node's input, with an error that names the input.
absl::StatusOr<const Node*> VariableInput(const NodeContext& c, int input);

// A read takes a share in `value`, and nobody writes to a shared tensor, so what was read never changes.
struct Variable {
  std::shared_mutex mutex;
  Tensor value;  // an edition; nothing until it is assigned
};

// A variable as one kernel uses it.
class BoundVariable {
 public:
  BoundVariable(PrepareContext& c, int input);

  Variable* operator->() const { return variable_.get(); }
  const std::string& name() const { return name_; }

  // These need the lock. They check that there is a value, of the declared type and of this shape.
  absl::Status Check(const Shape& shape) const;
  // The elements, after copying them if anyone else has a share.
  absl::StatusOr<void*> Writable(const Shape& shape) const;

 private:
  std::shared_ptr<Variable> variable_;
  std::string name_;
  DType dtype_;
};

}  // namespace hr
