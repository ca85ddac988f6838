// Branches and loops. The functions passed in are called once, to build the nodes. Those may read any tensor from
// outside, but can be used outside only through the results. Both can be nested, and differentiated to any order.
#pragma once

#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "graph/graph.h"

namespace hr {

// Runs only the branch that the bool `condition` picks. The branches must give the same types.
// If there is a mistake, every result is faulty.
Values If(Value condition, absl::FunctionRef<Values()> if_true, absl::FunctionRef<Values()> if_false,
          const std::string& name = "If");

struct WhileOptions {
  // The shape that each variable keeps. If there are none, they are those of the initial values.
  std::vector<Shape> invariants;
  std::string name = "While";
};

// Gives the variables the values that `body` returns, for as long as `condition` is true. There must be at least one.
Values While(absl::FunctionRef<Value(const Values&)> condition, absl::FunctionRef<Values(const Values&)> body,
             const Values& initial, const WhileOptions& options = {});

}  // namespace hr
