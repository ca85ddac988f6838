#pragma once

#include <optional>
#include <vector>

#include "session/plan.h"

namespace hr {

// A frame's state for a step whose shapes the plan could not know. The step is prepared when it first runs, and
// again when its input shapes change, or the values that decide its output shapes.
class DynamicStep {
 public:
  // Leaves each output in `state.tensors`. The error names the node.
  absl::Status Run(const Plan& plan, const Step& step, internal::RunState state);

 private:
  // Records this run's inputs, and drops the kernel if they differ from the last run's.
  absl::Status Observe(const Plan& plan, const Step& step, const internal::RunState& state);
  absl::Status Execute(const Plan& plan, const Step& step, internal::RunState& state,
                       const PreparedKernel& kernel) const;

  std::vector<TensorInfo> inputs_;
  StepShapes shapes_;
  std::optional<PreparedKernel> kernel_;
};

}  // namespace hr
