// The shape rule and the gradient of an op whose output i is its input i.
#pragma once

#include "graph/op_record.h"

namespace hr {

inline absl::Status ForwardAll(ShapeContext& c) {
  HR_REQUIRE(c.num_inputs() == c.num_outputs(), "it has ", c.num_outputs(), " outputs for ", c.num_inputs(), " inputs");
  for (int i = 0; i < c.num_inputs(); ++i) c.Forward(i, i);
  return absl::OkStatus();
}

inline Grads PassBack(const GradContext& g) {
  Grads grads(g.num_inputs());
  for (int i = 0; i < g.num_inputs(); ++i) grads[i] = g.grad(i);
  return grads;
}

}  // namespace hr
