// A step: one kernel call, for one node or for several that were fused. It has two phases. It is prepared for its
// shapes, by the plan if that knows them and by the frame otherwise, and then it is run.
#pragma once

#include <string>
#include <vector>

#include "graph/prepare.h"

namespace hr {

struct Step {
  struct Member {
    const Node* node;
    // Places among the step's inputs, which are followed by the result of each member.
    absl::InlinedVector<int, 4> inputs;
  };

  // All but the first are pointwise, and the last gives the outputs.
  std::vector<Member> members;
  PointwiseProgram program;  // if there are several
  std::vector<int> inputs;   // slots; those of the first member come first
  std::vector<int> outputs;  // slots
  Queue* queue = nullptr;    // the GPU that it runs on, if any
  // If a plan made it of steps that run tile by tile, those. It then has the first one's first member.
  std::vector<const Step*> parts;

  // Whether the value of an input, and not just its shape, must be known to prepare the step.
  bool IsDecidedBy(int input) const;
  // See HoldsOutputs.
  bool holds_outputs() const;
  // Whether it changes something that outlasts the run. A loop or a branch leaves that to its own steps.
  bool has_effect() const;

  // `status` in the name of the node whose kernel runs. No pointwise node that can fail is fused.
  absl::Status Blame(const absl::Status& status) const { return hr::Blame(*members[0].node, status); }

  // The user's nodes that it stands for, in order.
  std::vector<const Node*> Origins() const;
  std::string Ops() const;     // such as "MatMul+Relu>Sum"
  std::string Device() const;  // such as "CPU:0"
  std::string ToString() const;
};

// Makes a step of a group from Fuse(), given the slots of values.
Step MakeStep(absl::Span<const Node* const> group, absl::FunctionRef<int(Value)> slot_of);

// What a session lends to the kernels that it prepares.
struct Services {
  int threads = 1;
  ConstantCache* constants = nullptr;
  Resources* resources = nullptr;
  bool winograd = false;
};

struct StepShapes {
  std::vector<TensorInfo> outputs;
  TensorInfo first;  // the first member's result, if the step is fused

  bool has_values() const { return !outputs.empty() && std::ranges::all_of(outputs, &TensorInfo::has_value); }
};

std::vector<const TensorInfo*> Pointers(absl::Span<const TensorInfo> infos);

// The errors of these two name the node.
absl::StatusOr<StepShapes> InferStep(const Step& step, absl::Span<const TensorInfo* const> inputs, bool evaluate);
absl::StatusOr<PreparedKernel> PrepareStep(const Step& step, absl::Span<const TensorInfo* const> inputs,
                                           StepShapes& shapes, const Services& services);

}  // namespace hr
