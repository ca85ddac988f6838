#include "train/optimizer.h"

#include <algorithm>
#include <vector>

#include "graph/build_state.h"
#include "graph/variables.h"
#include "ops/builders.h"

namespace hr {
namespace {

absl::Status CheckTrainable(Value variable) {
  HR_RETURN_IF_ERROR(variable.status());
  HR_REQUIRE(FindVariable(variable) == variable.node && kFloats.contains(variable.dtype()) && variable.shape().known(),
             "'", variable.name(), "' cannot be trained: it must be a float variable of a known shape");
  return absl::OkStatus();
}

// Where a variable's initial value can be computed whatever else is being built.
BuildState TopLevel(Graph& graph, std::string prefix, std::string device) {
  return {.graph = &graph, .prefix = std::move(prefix), .device = std::move(device)};
}

// What the updates wait for: if TensorFlow runs the graph, an update changes what other gradients have yet to read.
// It waits for copies, so that a gradient that is fed need not be computed.
const Node* Gate(Graph& graph, const Grads& grads) {
  std::vector<const Node*> copies;
  for (const Grad& grad : grads) {
    if (grad) copies.push_back(Build("Identity", {grad.values}).node);
  }
  return Group(graph, std::move(copies), "gate");
}

}  // namespace

const Node* Optimizer::Minimize(Value loss, const MinimizeOptions& options) {
  return Minimize(loss, options, Activations::kKeep);
}

const Node* Optimizer::Minimize(Value loss, const MinimizeOptions& options, Activations activations) {
  if (loss.node == nullptr) return Fault(Invalid("there is no loss to minimize")).node;
  Graph& graph = loss.graph();
  Values variables = options.variables;
  if (variables.empty()) {
    for (const VariableInfo& variable : graph.variables()) {
      if (variable.trainable) variables.push_back(variable.value);
    }
  }
  const absl::StatusOr<Grads> grads = Gradients({loss}, variables, {}, activations);
  if (!grads.ok()) return FaultIn(graph, grads.status()).node;
  if (variables.empty()) return FaultIn(graph, Invalid("there are no variables to train")).node;
  return ApplyGradients(*grads, variables, options.global_step);
}

const Node* Optimizer::ApplyGradients(const Grads& grads, const Values& variables, Value global_step) {
  if (variables.empty() || std::ranges::count(variables, Value()) > 0) {
    return Fault(Invalid("there is no variable to train")).node;
  }
  Graph& graph = variables[0].graph();
  if (grads.size() != variables.size()) {
    return FaultIn(graph, Invalid("there are ", grads.size(), " gradients for ", variables.size(), " variables")).node;
  }
  Values trained;
  for (int i = 0; i < grads.size(); ++i) {
    if (grads[i]) trained.push_back(variables[i]);
  }
  Values settings(settings_.size());
  std::ranges::transform(settings_, settings.begin(), [&](const Operand& setting) {
    return setting.value() != nullptr ? *setting.value() : graph.Constant(*setting.tensor());
  });
  if (const absl::Status status = CreateVariables(graph, trained, settings); !status.ok()) {
    return FaultIn(graph, status).node;
  }

  const Scope scope(graph, {.name = rule_.name});
  const Scope gated(graph, {.after = {Gate(graph, grads)}});
  std::vector<const Node*> updates;
  for (int i = 0; i < grads.size(); ++i) {
    if (!grads[i]) continue;
    const Node& variable = *variables[i].node;
    const Scope beside(graph, {.name = "update_" + variable.name(), .device = variable.device()});
    const Grad grad = grads[i].sparse() && rule_.needs_unique_rows ? internal::SumDuplicates(grads[i]) : grads[i];
    updates.push_back(rule_.Apply({variables[i], grad, slots_[variables[i]], powers_, settings}));
  }
  const Scope afterwards(graph, {.after = updates});
  std::vector<const Node*> ends = rule_.Finish(powers_, settings);
  if (global_step.node != nullptr) ends.push_back(AssignAdd(global_step, 1).node);
  return Group(graph, std::move(ends), "step");
}

absl::Status Optimizer::CreateVariables(Graph& graph, const Values& trained, const Values& settings) {
  HR_REQUIRE(!trained.empty(), "no variable has a gradient");
  for (const Value setting : settings) HR_REQUIRE(setting.node != nullptr, "a setting of ", rule_.name, " is missing");
  for (const Value variable : trained) HR_RETURN_IF_ERROR(CheckTrainable(variable));

  for (int i = std::ssize(powers_); i < rule_.powers.size(); ++i) {
    const UseState outside(TopLevel(graph, StateOf(graph).prefix, trained[0].node->device()));
    const internal::UpdateRule::Power& power = rule_.powers[i];
    powers_.push_back(graph.Variable(power.name, Cast(settings[power.setting], kFloat), /*trainable=*/false));
  }
  for (const Value variable : trained) {
    const UseState outside(TopLevel(graph, variable.node->name() + "/", variable.node->device()));
    Values& slots = slots_[variable];
    for (int i = std::ssize(slots); i < rule_.slots.size(); ++i) {
      const Value start = Build("Fill", {ShapeOf(variable), rule_.slots[i].start}, {{"T", variable.dtype()}});
      slots.push_back(graph.Variable(rule_.name, start, /*trainable=*/false));
    }
  }
  return absl::OkStatus();
}

Optimizer GradientDescent(const Operand& learning_rate) { return {internal::GradientDescentRule(), {learning_rate}}; }

Optimizer Momentum(const Operand& learning_rate, const MomentumOptions& options) {
  return {internal::MomentumRule(options.nesterov), {learning_rate, options.momentum}};
}

Optimizer Adagrad(const Operand& learning_rate, const AdagradOptions& options) {
  return {internal::AdagradRule(options.initial_accumulator), {learning_rate}};
}

Optimizer Adadelta(const Operand& learning_rate, const AdadeltaOptions& options) {
  return {internal::AdadeltaRule(), {learning_rate, options.rho, options.epsilon}};
}

Optimizer RMSProp(const Operand& learning_rate, const RMSPropOptions& options) {
  return {internal::RMSPropRule(options.centered), {learning_rate, options.decay, options.momentum, options.epsilon}};
}

Optimizer Adam(const Operand& learning_rate, const AdamOptions& options) {
  return {internal::AdamRule(), {learning_rate, options.beta1, options.beta2, options.epsilon}};
}

}  // namespace hr
