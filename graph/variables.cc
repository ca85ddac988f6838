// The ops that declare and read variables, which the passes themselves make. ops/ has those that write.
#include "graph/variables.h"

#include "graph/any_type.h"
#include "graph/build_state.h"
#include "graph/containers.h"
#include "graph/device_work.h"
#include "graph/editions.h"
#include "graph/editor.h"
#include "graph/held.h"
#include "graph/op_record.h"
#include "graph/prepare.h"

namespace hr {
namespace {

Op Declaration(std::string_view name, std::string_view signature) {
  Op op(name, signature);
  OpRecord::Of(op).declares_variable = true;
  return op.Required<DType>("dtype")
      .With(TakesQuantized)
      .Required<Shape>("shape")
      .Optional("container", std::string())
      .Optional("shared_name", std::string())
      .Stateful()
      .With(HasNoEffect)
      .ShapeRule([](ShapeContext& c) { return c.output_type() == kResource ? Shape() : c.attr<Shape>("shape"); });
}

const RegisteredOp kDeclarations[] = {
    Declaration("Variable", "-> ref: ref dtype"),
    Declaration("VariableV2", "-> ref: ref dtype"),
    Declaration("VarHandleOp", "-> resource: resource"),
};

absl::StatusOr<Shape> ReadShape(ShapeContext& c) {
  HR_ASSIGN_OR_RETURN(const Node* variable, VariableInput(c, 0));
  HR_REQUIRE(variable->attr<DType>("dtype") == c.output_type(), "variable '", variable->name(), "' is ",
             variable->attr<DType>("dtype"), ", and cannot be read as ", c.output_type());
  return variable->attr<Shape>("shape");
}

absl::StatusOr<Kernel> PrepareRead(PrepareContext& c) {
  return [variable = BoundVariable(c, 0), shape = c.output()](RunContext& run) -> absl::Status {
    HR_ASSIGN_OR_RETURN(const auto lock, variable.LockToRead(shape));
    SetOutput(run, 0, variable->value);
    return absl::OkStatus();
  };
}

const RegisteredOp kRead = Op("ReadVariableOp", "resource: resource -> value: dtype")
                               .With(TakesQuantized)
                               .Stateful()
                               .With(HasNoEffect)
                               .With(HoldsOutputs)
                               .With([](Op& op) { OpRecord::Of(op).reads_variable = true; })
                               .ShapeRule(ReadShape)
                               .Cpu(PrepareRead)
                               .With(RunsOnGpu)
                               .Gradient([](const GradContext& g) { return Grads{g.grad()}; });

}  // namespace

const Node* FindVariable(Value value) {
  while (OpOf(*value.node) != nullptr && value.status().ok()) {
    const Node& node = *value.node;
    const OpRecord& op = *OpOf(node);
    if (op.declares_variable) return &node;
    const bool hands_on =
        (op.is_call || op.is_old_flow) && value.dtype() == kResource && !node.op_name().ends_with("Merge");
    if (!op.ForwardsRef() && !hands_on) break;
    value = node.inputs()[op.is_call ? value.index : 0];
  }
  return nullptr;
}

Value ReadVariable(Value variable) {
  const Node* declaration = variable.dtype() == kResource ? FindVariable(variable) : nullptr;
  if (declaration == nullptr) return variable;
  return Build("ReadVariableOp", {variable}, {{"dtype", declaration->attr<DType>("dtype")}});
}

std::string VariableKey(const Node& declaration) {
  const auto& shared_name = declaration.attr<std::string>("shared_name");
  return absl::StrCat("variable:", declaration.attr<std::string>("container"), ":",
                      shared_name.empty() ? declaration.name() : shared_name);
}

absl::StatusOr<const Node*> VariableInput(const NodeContext& c, int input) {
  const Value value = c.node().inputs()[input];
  const Node* variable = FindVariable(value);
  HR_REQUIRE(variable != nullptr, "input '", InputArg(c.node(), input).name,
             "' must be a variable that is not fed, but '", value.name(), "' is not");
  return variable;
}

BoundVariable::BoundVariable(PrepareContext& c, int input) : queue_(QueueOf(c)) {
  const Node& declaration = *FindVariable(c.node().inputs()[input]);
  variable_ = FindInContainer<Variable>(*Preparation::Of(c).resources, declaration, VariableKey(declaration));
  name_ = declaration.name();
  dtype_ = declaration.attr<DType>("dtype");
}

absl::Status BoundVariable::Check(const Shape& shape) const {
  const Tensor& value = variable_->value;
  if (!value) {
    return absl::FailedPreconditionError(absl::StrCat("Attempting to use uninitialized value ", name_,
                                                      ". Run its initializer first, or restore it from a checkpoint."));
  }
  HR_REQUIRE(value.dtype() == dtype_ && shape.CouldBe(value.shape()), "variable '", name_, "' holds ", value.dtype(),
             value.shape(), ", but is used as ", dtype_, shape);
  return absl::OkStatus();
}

absl::Status BoundVariable::Fetch() const {
  Variable& variable = *variable_;
  if (variable.queue == queue_ || !variable.value) return absl::OkStatus();
  absl::StatusOr<Tensor> moved = variable.queue != nullptr ? variable.queue->CopyOut(variable.value) : variable.value;
  if (moved.ok() && queue_ != nullptr) moved = queue_->CopyIn(*moved, Purpose::kVariable);
  HR_RETURN_IF_ERROR(moved.status());
  HR_ASSIGN_OR_RETURN(variable.value, MakeEdition(*moved));
  variable.queue = queue_;
  return absl::OkStatus();
}

absl::StatusOr<std::shared_lock<std::shared_mutex>> BoundVariable::LockToRead(const Shape& shape) const {
  for (;;) {
    std::shared_lock lock(variable_->mutex);
    HR_RETURN_IF_ERROR(Check(shape));
    if (variable_->queue == queue_) return lock;
    lock.unlock();
    const std::lock_guard alone(variable_->mutex);
    if (Check(shape).ok()) HR_RETURN_IF_ERROR(Fetch());
  }
}

absl::StatusOr<void*> BoundVariable::Writable(const Shape& shape) const {
  HR_RETURN_IF_ERROR(Check(shape));
  HR_RETURN_IF_ERROR(Fetch());
  if (!BeginWrite(variable_->value)) {
    HR_ASSIGN_OR_RETURN(const Tensor copy, CloneOn(queue_, variable_->value, Purpose::kVariable));
    HR_ASSIGN_OR_RETURN(variable_->value, MakeEdition(copy));
  }
  return variable_->value.raw();
}

Value Graph::Variable(std::string name, Value initial, bool trainable) {
  if (!initial.status().ok()) return initial;
  const UseState outside(Within(*this, nullptr));
  name = UniqueName(StateOf(*this).prefix + name);
  const Attrs attrs = {{"dtype", initial.dtype()}, {"shape", initial.shape()}};
  const absl::StatusOr<const Node*> node =
      Add({.op = "VariableV2", .attrs = attrs, .name = name, .device = StateOf(*this).device});
  if (!node.ok()) return FaultIn(*this, node.status());
  const absl::StatusOr<const Node*> initializer =
      Add({.op = "Assign", .inputs = {(*node)->output(), initial}, .name = name + "/Assign"});
  if (!initializer.ok()) return FaultIn(*this, initializer.status());
  const std::unique_lock lock(mutex_);
  return variables_.emplace_back((*node)->output(), *initializer, trainable).value;
}

Value Graph::Variable(std::string name, Tensor initial, bool trainable) {
  return Variable(std::move(name), Constant(std::move(initial)), trainable);
}

std::vector<VariableInfo> Graph::variables() const {
  const std::shared_lock lock(mutex_);
  return variables_;
}

const Node* Graph::Initializer() {
  std::vector<const Node*> initializers;
  for (const VariableInfo& variable : variables()) initializers.push_back(variable.initializer);
  return Group(*this, std::move(initializers), "init");
}

}  // namespace hr
