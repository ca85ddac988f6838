// A long short-term memory over a whole sequence, in float. The inputs are those of BlockLSTM and BlockLSTMGrad.
#pragma once

#include "graph/kernel.h"

namespace hr::cpu {

// The columns of the weights are four gates: input first, output last, and these two between them.
struct GateOrder {
  int candidate;
  int forget;
};

// Steps from `seq_len_max` on give zeros.
absl::StatusOr<Kernel> PrepareLstm(PrepareContext& c, GateOrder order, float forget_bias);

// The outputs are the gradients of `x`, `cs_prev` and `h_prev`, and then those of all steps' gates, before their
// activations.
absl::StatusOr<Kernel> PrepareLstmBackward(PrepareContext& c, GateOrder order);

}  // namespace hr::cpu
