#include "session/dynamic_step.h"

#include "core/memory.h"
#include "core/stop.h"
#include "graph/device_work.h"

namespace hr {

absl::Status DynamicStep::Run(const Plan& plan, const Step& step, internal::RunState state) {
  HR_RETURN_IF_ERROR(step.Blame(Observe(plan, step, state)));
  if (!kernel_) {
    const std::vector<const TensorInfo*> inputs = Pointers(inputs_);
    HR_ASSIGN_OR_RETURN(shapes_, InferStep(step, inputs, /*evaluate=*/false));
    HR_ASSIGN_OR_RETURN(kernel_,
                        shapes_.has_values() ? PreparedKernel() : PrepareStep(step, inputs, shapes_, plan.services));
  }
  const absl::Status status = Execute(plan, step, state, kernel_.value());
  if (!state.stop->status().ok()) return state.stop->status();
  HR_RETURN_IF_ERROR(step.Blame(status));
  // Later steps were planned on the shape rule's word.
  for (const int slot : step.outputs) {
    const TensorInfo& promised = plan.slots[slot].info;
    if (state.tensors[slot].dtype() != promised.dtype || !promised.shape.CouldBe(state.tensors[slot].shape())) {
      return step.Blame(absl::InternalError(absl::StrCat("its kernel did not give the ", promised.dtype, promised.shape,
                                                         " that its shape rule promised")));
    }
  }
  return absl::OkStatus();
}

absl::Status DynamicStep::Observe(const Plan& plan, const Step& step, const internal::RunState& state) {
  inputs_.resize(step.inputs.size());
  for (int i = 0; i < inputs_.size(); ++i) {
    const int index = step.inputs[i];
    const Plan::Slot& slot = plan.slots[index];
    TensorInfo& seen = inputs_[i];
    if (slot.home == Plan::Home::kConstant) {
      if (!seen.value) seen = slot.info;
      continue;
    }
    const Shape& shape = slot.home == Plan::Home::kDynamic ? state.tensors[index].shape() : slot.info.shape;
    if (seen.shape != shape) {
      kernel_.reset();
      seen = {slot.info.dtype, shape};
    }
    if (!step.IsDecidedBy(i)) continue;
    if (const Tensor value = Tensor::Borrow(seen.dtype, shape, state.data[index]); !Identical(value, seen.value)) {
      kernel_.reset();
      HR_ASSIGN_OR_RETURN(seen.value, value.Clone());
    }
  }
  return absl::OkStatus();
}

absl::Status DynamicStep::Execute(const Plan& plan, const Step& step, internal::RunState& state,
                                  const PreparedKernel& kernel) const {
  const bool known = shapes_.has_values();
  for (size_t i = 0; i < step.outputs.size(); ++i) {
    const TensorInfo& info = shapes_.outputs[i];
    Tensor& output = state.tensors[step.outputs[i]];
    Queue* queue = plan.slots[step.outputs[i]].queue;
    if (known) {
      HR_ASSIGN_OR_RETURN(output, ConstantOn(queue, info.value, *plan.services.constants));
    } else if (!kernel.views.empty()) {
      // Only memory that a Tensor owns can be shared: the arena's is soon used for something else.
      const auto [input, offset] = kernel.views[i];
      const int slot = step.inputs[input];
      if (state.tensors[slot]) {
        output = state.tensors[slot].View(info.shape, offset);
      } else {
        const Tensor borrowed = Tensor::Borrow(info.dtype, inputs_[input].shape, state.data[slot]);
        HR_ASSIGN_OR_RETURN(output, CloneOn(queue, borrowed.View(info.shape, offset), Purpose::kTensor));
      }
    } else if (info.shape.known() && !step.holds_outputs()) {
      HR_ASSIGN_OR_RETURN(output, AllocateOn(queue, info.dtype, info.shape, Purpose::kTensor));
    }
    state.data[step.outputs[i]] = output.raw();
  }
  if (!kernel.run) return absl::OkStatus();
  std::shared_ptr<void> scratch;
  if (kernel.scratch_bytes > 0) {
    HR_ASSIGN_OR_RETURN(scratch, step.queue != nullptr ? step.queue->Allocate(kernel.scratch_bytes, Purpose::kTensor)
                                                       : AllocateBlock(kernel.scratch_bytes));
  }
  state.scratch = static_cast<char*>(scratch.get());
  RunContext context(state);
  return kernel.run(context);
}

}  // namespace hr
