#include "graph/sketch.h"

#include "graph/objects.h"
#include "graph/op_record.h"
#include "graph/sources.h"

namespace hr {
namespace {

const RegisteredOp kNoHandle = Op("_NoHandle", "-> handle: resource")
                                   .Stateful()
                                   .With(HasNoEffect)
                                   .With(HoldsOutputs)
                                   .ShapeRule([](ShapeContext&) { return Shape(); })
                                   .Cpu([](PrepareContext&) -> absl::StatusOr<Kernel> {
                                     return [nothing = std::make_shared<Object>()](RunContext& run) {
                                       SetHandle(run, 0, nothing);
                                       return absl::OkStatus();
                                     };
                                   });

}  // namespace

Node& Sketch::Copy(const Node& origin, Region* region) {
  const auto node = std::make_shared<Node>(origin);
  parts_.push_back(node);
  GraphEditor::Home(*node) = region;
  GraphEditor::Spec(*node).inputs.assign(origin.inputs().size(), Value());
  GraphEditor::Spec(*node).control_inputs.clear();
  return *node;
}

Node& Sketch::Add(const Node& origin, Region* region, NodeSpec spec) {
  Node& node = Copy(origin, region);
  GraphEditor::Op(node) = FindOp(spec.op);
  GraphEditor::Spec(node) = std::move(spec);
  GraphEditor::Status(node) = absl::OkStatus();
  GraphEditor::Outputs(node).clear();
  return node;
}

Value Sketch::WithOutput(Node& node, TensorInfo info) {
  GraphEditor::Outputs(node).push_back(std::move(info));
  return node.output();
}

Node& Sketch::Identity(const Node& origin, Region* region, Value input, TensorInfo info) {
  Node& node = Add(origin, region, {"Identity", {input}});
  WithOutput(node, std::move(info));
  return node;
}

Value Sketch::Constant(const Node& origin, Region* region, Tensor value) {
  const TensorInfo info = {value.dtype(), value.shape()};
  return WithOutput(Add(origin, region, ConstSpec(std::move(value))), info);
}

Value Sketch::Absent(const Node& origin, Region* region, DType dtype) {
  if (dtype == kResource) return WithOutput(Add(origin, region, {"_NoHandle"}), {dtype, {}});
  if (dtype != kVariant)
    return Constant(origin, region, Tensor::Allocate(SizeOf(dtype) > 0 ? dtype : kBool, {0}).value());
  const Value any = Constant(origin, region, Tensor::Scalar(-1));
  return WithOutput(Add(origin, region, {"EmptyTensorList", {any, any}, {{"element_dtype", kFloat}}}), {dtype, {}});
}

Value Sketch::Failure(const Node& origin, Region* region, DType dtype, const std::string& message) {
  const Values inputs = {Constant(origin, region, Tensor::Scalar(false)),
                         Constant(origin, region, Tensor::Scalar(message))};
  Node& failure = Identity(origin, region, Absent(origin, region, dtype), {dtype});
  GraphEditor::Spec(failure).control_inputs = {&Add(origin, region, {"Assert", inputs})};
  return failure.output();
}

Node& Sketch::Flow(const Node& origin, Region* region, bool repeats) {
  const auto flow = std::make_shared<hr::Flow>();
  Node& node = Add(origin, region, {repeats ? "While" : "If", {}, {{"flow", internal::Attachment{flow}}}});
  flow->repeats = repeats;
  flow->lists_effects = true;
  for (Region& inner : flow->regions) inner = {.parent = region, .owner = &node};
  return node;
}

}  // namespace hr
