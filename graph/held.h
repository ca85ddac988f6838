// For kernels that pass whole tensors on, without copying their elements: reads, lists, loops and branches.
#pragma once

#include "graph/prepare.h"

namespace hr {

// For an op that HoldsOutputs. The tensor must own its memory, and must suit the output's shape.
inline void SetOutput(RunContext& run, int i, Tensor tensor) {
  const internal::RunState& state = Preparation::StateOf(run);
  state.data[state.outputs[i]] = tensor.raw();
  state.tensors[state.outputs[i]] = std::move(tensor);
}

// The tensor that owns an input's memory. It is nothing if the memory is only lent: a feed's, a constant's or the
// arena's.
inline const Tensor& Owner(const RunContext& run, int i) {
  const internal::RunState& state = Preparation::StateOf(run);
  return state.tensors[state.inputs[i]];
}

// An input as a tensor that is valid while the kernel runs.
inline Tensor Lend(const RunContext& run, int i, DType dtype, const Shape& shape) {
  return Owner(run, i) ? Owner(run, i) : Tensor::Borrow(dtype, shape, run.input(i));
}

// The same for all the inputs from `first` on. It is made when the kernel is prepared.
class Lender {
 public:
  explicit Lender(const NodeContext& c, int first = 0) : first_(first) {
    for (int i = first; i < c.num_inputs(); ++i) inputs_.emplace_back(c.input_type(i), c.input(i));
  }

  std::vector<Tensor> operator()(const RunContext& run) const {
    std::vector<Tensor> tensors;
    tensors.reserve(inputs_.size());
    for (int i = first_; const auto& [dtype, shape] : inputs_) tensors.push_back(Lend(run, i++, dtype, shape));
    return tensors;
  }

 private:
  int first_;
  std::vector<std::pair<DType, Shape>> inputs_;
};

// The same tensor if it owns its memory, and otherwise a copy. It must not be written to.
inline absl::StatusOr<Tensor> Keep(const Tensor& tensor) {
  return tensor.buffer().use_count() > 0 ? tensor : tensor.Clone();
}

}  // namespace hr
