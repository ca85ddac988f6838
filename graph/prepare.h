// Turns a node and its shapes into a closure, and runs one node on its own.
#pragma once

#include <vector>

#include "core/queue.h"
#include "core/stop.h"
#include "graph/constant_cache.h"
#include "graph/editor.h"
#include "graph/op.h"
#include "graph/pointwise_program.h"
#include "graph/resources.h"

namespace hr {

struct PreparedKernel {
  struct View {
    int input = 0;
    int64_t offset = 0;  // in elements
  };

  Kernel run;  // null if there is nothing to do
  int64_t scratch_bytes = 0;
  std::vector<View> views;        // one for each output, or none
  std::vector<int> overwritable;  // inputs with which output 0 may share its memory
};

// The part of a PrepareContext that only the engine's own kernels see.
struct Preparation {
  int threads = 1;
  ConstantCache* constants = nullptr;  // may be null
  Resources* resources = nullptr;      // null only for ops that are not Stateful
  bool winograd = false;               // whether a convolution may round otherwise than on the plain path

  // The GPU that the kernel is for, or null. Its buffers and its scratch are then that GPU's, and it only pushes
  // commands.
  Queue* queue = nullptr;

  // The step's pointwise program, and its operands: the step's inputs. If the node is not itself pointwise, this is
  // its epilogue, in which the operand after the last stands for the node's own result.
  const PointwiseProgram* program = nullptr;
  absl::Span<const TensorInfo* const> operands;

  PreparedKernel result;

  static Preparation& Of(PrepareContext& context) { return context.preparation_; }
  static const internal::RunState& StateOf(const RunContext& context) { return context.state_; }
};

inline Queue* QueueOf(PrepareContext& c) { return Preparation::Of(c).queue; }

// The inputs' shapes must be wholly known, with the values that decide the outputs', and Infer must have passed.
// The error does not name the node.
absl::StatusOr<PreparedKernel> Prepare(const Node& node, absl::Span<const TensorInfo* const> inputs,
                                       absl::Span<TensorInfo> outputs, Preparation preparation);

// Runs a checked node that needs no lowering, on this thread, until `stop` says otherwise. A result may share memory
// with an input.
absl::StatusOr<std::vector<Tensor>> Evaluate(const Node& node, absl::Span<const Tensor> inputs, Stop& stop);

// Supplies the kernel of every pointwise program, on the host or on a GPU, when the library that holds this object is
// loaded.
struct RegisteredInterpreter {
  explicit RegisteredInterpreter(absl::StatusOr<Kernel> (*factory)(PrepareContext&), bool for_gpu = false) noexcept;
};

}  // namespace hr
