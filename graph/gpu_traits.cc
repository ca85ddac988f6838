// The traits of graph/op_record.h that concern GPUs.
#include <algorithm>

#include "graph/editor.h"
#include "graph/op_record.h"
#include "graph/pointwise_program.h"

namespace hr {

std::function<void(Op&)> KeepsOnHost(std::vector<std::string> args) {
  return [args = std::move(args)](Op& op) {
    for (std::vector<ArgRecord>* list : {&OpRecord::Of(op).inputs, &OpRecord::Of(op).outputs}) {
      for (ArgRecord& arg : *list) arg.on_host |= std::ranges::count(args, arg.name) > 0;
    }
  };
}

bool CanRunOnGpu(const Node& node) {
  const OpRecord& op = *OpOf(node);
  const auto fits = [](DType dtype) { return kGpuTypes.contains(dtype); };
  if (op.pointwise) {
    return std::ranges::all_of(PointwiseProgram::Of(node).code, [&](const PointwiseProgram::Instruction& instruction) {
      return fits(instruction.dtype) && instruction.fn != Fn::kImag && instruction.fn != Fn::kConj;
    });
  }
  if (!op.on_gpu) return false;
  const auto suits = [&](Value value, const ArgRecord& arg) {
    return fits(value.dtype()) || (arg.on_host && value.dtype() == kResource);
  };
  for (int i = 0; i < node.num_outputs(); ++i) {
    if (!suits(node.output(i), op.outputs[0])) return false;
  }
  for (int i = 0; const Value input : node.inputs()) {
    if (!suits(input, InputArg(node, i++)) && !OpOf(*input.node)->declares_variable) return false;
  }
  return op.on_gpu(node);
}

}  // namespace hr
