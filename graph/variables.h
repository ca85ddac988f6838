// Variables: the nodes that declare them, and their values in a session.
#pragma once

#include <memory>
#include <mutex>
#include <shared_mutex>
#include <string>

#include "core/queue.h"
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

// Whether the variable that is a checked node's input 0 was declared with all its sizes.
inline bool HasDeclaredShape(const Node& node) { return FindVariable(node.inputs()[0])->attr<Shape>("shape").known(); }

// A read takes a share in `value`, and nobody writes to a shared tensor, so what was read never changes.
struct Variable {
  std::shared_mutex mutex;
  Tensor value;            // an edition; nothing until it is assigned
  Queue* queue = nullptr;  // of the GPU that has the value, if one does
};

// A variable as one kernel uses it. The placer puts kernels with their variables, but it is enough that it tries: a
// value that is elsewhere moves to the kernel's device.
class BoundVariable {
 public:
  BoundVariable(PrepareContext& c, int input);

  Variable* operator->() const { return variable_.get(); }
  const std::string& name() const { return name_; }

  Queue* queue() const { return queue_; }

  // Takes the lock, shared, with the value on this kernel's device. It checks as Check does.
  absl::StatusOr<std::shared_lock<std::shared_mutex>> LockToRead(const Shape& shape) const;

  // These need the lock. They check that there is a value, of the declared type and of this shape.
  absl::Status Check(const Shape& shape) const;
  // The elements on this kernel's device, after copying them if anyone else has a share.
  absl::StatusOr<void*> Writable(const Shape& shape) const;

 private:
  absl::Status Fetch() const;

  Queue* queue_;
  std::shared_ptr<Variable> variable_;
  std::string name_;
  DType dtype_;
};

}  // namespace hr
