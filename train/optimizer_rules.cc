#include "train/optimizer_rules.h"

#include <string_view>
#include <utility>

#include "graph/variables.h"
#include "ops/builders.h"

namespace hr::internal {
namespace {

bool IsHandle(Value variable) { return variable.dtype() == kResource; }

// The form of the op Apply`name` that suits the variable and its gradient. `before` and `after` are the op's other
// inputs, on either side of the gradient.
const Node* ApplyOp(const Update& u, std::string_view name, const std::vector<Values>& before, const Values& after = {},
                    Attrs attrs = {}) {
  Values inputs = {u.variable};
  for (const Values& part : before) inputs.insert(inputs.end(), part.begin(), part.end());
  inputs.push_back(u.grad.values);
  if (u.grad.sparse()) inputs.push_back(u.grad.indices);
  inputs.insert(inputs.end(), after.begin(), after.end());
  attrs["use_locking"] = u.use_locking;
  return BuildNode(absl::StrCat(IsHandle(u.variable) ? "Resource" : "", u.grad.sparse() ? "Sparse" : "", "Apply", name),
                   inputs, std::move(attrs));
}

}  // namespace

const Node* UpdateRule::Apply(Update update) const {
  const DType dtype = update.grad.values.dtype();
  for (Value& setting : update.settings) setting = Cast(setting, dtype);
  for (Value& power : update.powers) power = Cast(ReadVariable(power), dtype);
  return build(update);
}

std::vector<const Node*> UpdateRule::Finish(const Values& variables_of_powers, const Values& settings) const {
  std::vector<const Node*> nodes(powers.size());
  for (int i = 0; i < powers.size(); ++i) {
    const Value variable = variables_of_powers[i], old = ReadVariable(variable);
    const Value next = old * Cast(settings[powers[i].setting], old.dtype());
    nodes[i] = BuildNode(IsHandle(variable) ? "AssignVariableOp" : "Assign", {variable, next});
  }
  return nodes;
}

UpdateRule GradientDescentRule() {
  return {.name = "GradientDescent", .needs_unique_rows = false, .build = [](const Update& u) {
            if (!u.grad.sparse()) return ApplyOp(u, "GradientDescent", {u.settings});
            // Without the Neg, TensorFlow regroups this product with the gradient's, and reads a variable too late.
            return BuildNode(IsHandle(u.variable) ? "ResourceScatterAdd" : "ScatterAdd",
                             {u.variable, u.grad.indices, -u.grad.values * u.settings[0]});
          }};
}

UpdateRule MomentumRule(bool nesterov) {
  return {.name = "Momentum", .slots = {{"momentum"}}, .build = [nesterov](const Update& u) {
            return ApplyOp(u, "Momentum", {u.slots, {u.settings[0]}}, {u.settings[1]}, {{"use_nesterov", nesterov}});
          }};
}

UpdateRule AdagradRule(double initial_accumulator) {
  return {.name = "Adagrad", .slots = {{"accumulator", initial_accumulator}}, .build = [](const Update& u) {
            return ApplyOp(u, "Adagrad", {u.slots, u.settings});
          }};
}

UpdateRule AdadeltaRule() {
  return {.name = "Adadelta", .slots = {{"accum"}, {"accum_update"}}, .build = [](const Update& u) {
            return ApplyOp(u, "Adadelta", {u.slots, u.settings});
          }};
}

UpdateRule RMSPropRule(bool centered) {
  if (centered) {
    return {.name = "RMSProp", .slots = {{"rms", 1}, {"mg"}, {"momentum"}}, .build = [](const Update& u) {
              return ApplyOp(u, "CenteredRMSProp", {{u.slots[1], u.slots[0], u.slots[2]}, u.settings});
            }};
  }
  return {.name = "RMSProp", .slots = {{"rms", 1}, {"momentum"}}, .build = [](const Update& u) {
            return ApplyOp(u, "RMSProp", {u.slots, u.settings});
          }};
}

UpdateRule AdamRule() {
  return {.name = "Adam",
          .slots = {{"m"}, {"v"}},
          .powers = {{"beta1_power", 1}, {"beta2_power", 2}},
          .needs_unique_rows = false,
          .build = [](Update u) {
            // The moments of all rows decay, so one dense pass is the cheapest way.
            if (u.grad.sparse()) u.grad = Grad(u.grad.values, u.grad.indices, ShapeOf(u.variable)).Dense();
            return ApplyOp(u, "Adam", {u.slots, u.powers, u.settings});
          }};
}

Grad SumDuplicates(const Grad& grad) {
  const Values unique = BuildAll("Unique", {grad.indices});
  const Value rows = Build("UnsortedSegmentSum", {grad.values, unique[1], Build("Size", {unique[0]})});
  return {rows, unique[0], grad.dense_shape};
}

}  // namespace hr::internal
