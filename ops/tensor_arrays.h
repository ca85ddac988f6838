// What the TensorArray ops have in common.
//
// They pass a `flow` from each write to the next read. Its value means nothing: it orders them, and gradients travel
// along it.
#pragma once

#include <string>
#include <string_view>

#include "ops/common.h"
#include "ops/tensor_array.h"

namespace hr::ops {

// Declares an op whose signature calls the handle's type "HANDLE".
using ArrayOpDeclaration = void (*)(Op&);
// Registers `name`V3, whose handles are resources, and `name`V2 and `name`, whose handles are strings.
struct RegisteredArrayOps {
  RegisteredArrayOps(const std::string& name, std::string_view signature, ArrayOpDeclaration declare);
};

// The array in input 0. If `dtype` is given, it must hold that type.
absl::StatusOr<TensorArray*> ArrayInput(const RunContext& run, DType dtype = kUnknownType);
// What the graph shows of the items that a node reads, whose first input is the handle and whose last is the flow.
Shape ItemShape(const Node& reader);

absl::Status RequireScalarFlow(const ShapeContext& c);
inline absl::Status SetFlow(RunContext& run, int output = 0) {
  SetOutput(run, output, Tensor::Scalar(0.0F));
  return absl::OkStatus();
}

// For the gradient of an op that reads: builds `op`V3 on the array of gradients, and gives its flow to the last input.
Grads WriteGradient(const GradContext& g, const std::string& op, Values operands);
// For that of an op that writes: the same, and what it reads is the gradient of input `item`.
Grads ReadGradient(const GradContext& g, const std::string& op, Values operands, int item);

}  // namespace hr::ops
