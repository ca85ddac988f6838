#include "graph/prepare.h"

#include <array>
#include <numeric>

#include "core/denormals.h"
#include "core/memory.h"
#include "graph/infer.h"
#include "graph/op_record.h"

namespace hr {
namespace {

// For the host, and for a GPU.
std::array<absl::StatusOr<Kernel> (*)(PrepareContext&), 2> interpreters = {};

}  // namespace

RegisteredInterpreter::RegisteredInterpreter(absl::StatusOr<Kernel> (*factory)(PrepareContext&),
                                             bool for_gpu) noexcept {
  interpreters[for_gpu ? 1 : 0] = factory;
}

absl::StatusOr<PreparedKernel> Prepare(const Node& node, absl::Span<const TensorInfo* const> inputs,
                                       absl::Span<TensorInfo> outputs, Preparation preparation) {
  const OpRecord& op = *OpOf(node);
  const auto is_empty = [](const TensorInfo& output) {
    return output.shape.known() && output.shape.num_elements() == 0;
  };
  if (!op.stateful && !op.holds_outputs && std::ranges::all_of(outputs, is_empty)) return PreparedKernel();
  if ((!op.pointwise && !op.cpu) || (op.idiom && preparation.queue == nullptr))
    return absl::UnimplementedError("this op has no kernel for the CPU");
  for (const TensorInfo& output : outputs) {
    if (output.shape.known() && !op.holds_outputs && preparation.queue == nullptr)
      HR_RETURN_IF_ERROR(TensorBytes(output.dtype, output.shape).status());
  }

  PointwiseProgram alone;
  if (op.pointwise && preparation.program == nullptr) {
    alone = PointwiseProgram::Of(node);
    preparation.program = &alone;
  }
  preparation.operands = inputs;
  for (int i = 0; op.pointwise && i < inputs.size(); ++i) {
    if (inputs[i]->shape.num_elements() == outputs[0].shape.num_elements() && inputs[i]->dtype == outputs[0].dtype)
      preparation.result.overwritable.push_back(i);
  }
  PrepareContext context(NodeContext(node, inputs, outputs), preparation);
  HR_ASSIGN_OR_RETURN(preparation.result.run,
                      op.pointwise ? interpreters[preparation.queue != nullptr ? 1 : 0](context) : op.cpu(context));
  HR_RETURN_IF_ERROR(TensorBytes(kUint8, {preparation.result.scratch_bytes}).status());
  return std::move(preparation.result);
}

absl::StatusOr<std::vector<Tensor>> Evaluate(const Node& node, absl::Span<const Tensor> inputs, Stop& stop) {
  std::vector<TensorInfo> known;
  std::vector<const TensorInfo*> pointers;
  known.reserve(inputs.size());
  for (const Tensor& input : inputs) pointers.push_back(&known.emplace_back(input.dtype(), input.shape(), input));
  std::vector<TensorInfo> outputs(node.num_outputs());
  for (int i = 0; i < node.num_outputs(); ++i) outputs[i].dtype = node.output(i).dtype();
  HR_RETURN_IF_ERROR(Infer(node, pointers, absl::MakeSpan(outputs), /*evaluate=*/false));

  // The slots are the outputs, then the inputs.
  std::vector<Tensor> tensors(outputs.size());
  if (std::ranges::all_of(outputs, &TensorInfo::has_value)) {
    std::ranges::transform(outputs, tensors.begin(), &TensorInfo::value);
    return tensors;
  }
  HR_ASSIGN_OR_RETURN(const PreparedKernel kernel, Prepare(node, pointers, absl::MakeSpan(outputs), {}));
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!kernel.views.empty()) {
      tensors[i] = inputs[kernel.views[i].input].View(outputs[i].shape, kernel.views[i].offset);
    } else if (outputs[i].shape.known()) {
      HR_ASSIGN_OR_RETURN(tensors[i], Tensor::Allocate(outputs[i].dtype, outputs[i].shape));
    }
  }
  if (!kernel.run) return tensors;

  std::vector<void*> data(outputs.size() + inputs.size());
  std::ranges::transform(inputs, std::ranges::transform(tensors, data.begin(), &Tensor::raw).out, &Tensor::raw);
  tensors.resize(data.size());  // the inputs are only lent
  std::vector<int> slots(data.size());
  std::iota(slots.begin(), slots.end(), 0);
  HR_ASSIGN_OR_RETURN(const std::shared_ptr<void> scratch, AllocateBlock(kernel.scratch_bytes));

  const internal::RunState state = {.data = data.data(),
                                    .tensors = tensors.data(),
                                    .inputs = slots.data() + outputs.size(),
                                    .outputs = slots.data(),
                                    .scratch = static_cast<char*>(scratch.get()),
                                    .stop = &stop};
  RunContext context(state);
  [[maybe_unused]] const FlushDenormals flush;
  HR_RETURN_IF_ERROR(kernel.run(context));
  HR_RETURN_IF_ERROR(stop.status());
  tensors.resize(outputs.size());
  for (const Tensor& tensor : tensors) {
    if (!tensor) return absl::InternalError("the kernel did not allocate an output");
  }
  return tensors;
}

}  // namespace hr
