// What a handle stands for, if it is not a variable's: a table, a stack, an old TensorArray.
//
// Such a handle is an ordinary tensor that keeps its object alive, so it passes through loops, branches and calls. The
// ops that make or use one are Stateful, which keeps them in order.
#pragma once

#include <memory>
#include <string_view>

#include "graph/held.h"

namespace hr {

class Object {
 public:
  virtual ~Object() = default;
};

// For an op that HoldsOutputs. A handle is a scalar.
inline void SetHandle(RunContext& run, int i, std::shared_ptr<Object> object) {
  SetOutput(run, i, internal::HandleTensor(std::move(object)));
}

// The object behind an input of type kResource. `kind` is for the error, such as "a table".
template <class T>
absl::StatusOr<T*> ObjectInput(const RunContext& run, int i, std::string_view kind) {
  T* object = dynamic_cast<T*>(static_cast<Object*>(Owner(run, i).raw()));
  HR_REQUIRE(object != nullptr, "its handle is not that of ", kind);
  return object;
}

}  // namespace hr
