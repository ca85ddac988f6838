// Optimizers:
//
//   const hr::Node* step = hr::Adam(1e-3).Minimize(loss);
//   const hr::Node* init = graph.Initializer();  // afterwards, since Adam adds variables
//
// Mistakes follow the rules of graph/build.h: the node is faulty, and Session::Run returns its status.
#pragma once

#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "graph/gradient.h"
#include "graph/recompute.h"
#include "train/optimizer_rules.h"

namespace hr {

struct MinimizeOptions {
  // The variables to train. Without any, all the graph's trainable ones.
  Values variables;
  // An integer variable that goes up by one at the end of each step.
  Value global_step;
};

// It serves one graph, and one thread at a time. The variables that it adds have TensorFlow's names, such as "w/Adam",
// and are shared by all the steps that it builds.
class Optimizer {
 public:
  // Use the functions below.
  Optimizer(internal::UpdateRule rule, Operands settings) : rule_(std::move(rule)), settings_(std::move(settings)) {}

  // A node that takes one step down the gradient of the sum of `loss`. Variables that it does not depend on stay put.
  const Node* Minimize(Value loss, const MinimizeOptions& options = {});
  const Node* Minimize(Value loss, const MinimizeOptions& options, Activations activations);

  // The same for a gradient, dense or sparse, of each variable. At least one must be there.
  const Node* ApplyGradients(const Grads& grads, const Values& variables, Value global_step = {});

 private:
  absl::Status CreateVariables(Graph& graph, const Values& trained, const Values& settings);

  internal::UpdateRule rule_;
  Operands settings_;
  absl::flat_hash_map<Value, Values> slots_;
  Values powers_;
};

// Each Operand here is a number, or a scalar Value such as a placeholder or a schedule.

Optimizer GradientDescent(const Operand& learning_rate);

struct MomentumOptions {
  Operand momentum = 0.9;
  bool nesterov = false;
};
Optimizer Momentum(const Operand& learning_rate, const MomentumOptions& options = {});

struct AdagradOptions {
  double initial_accumulator = 0.1;
};
Optimizer Adagrad(const Operand& learning_rate, const AdagradOptions& options = {});

struct AdadeltaOptions {
  Operand rho = 0.95;
  Operand epsilon = 1e-8;
};
Optimizer Adadelta(const Operand& learning_rate, const AdadeltaOptions& options = {});

struct RMSPropOptions {
  Operand decay = 0.9;
  Operand momentum = 0.0;
  Operand epsilon = 1e-10;
  bool centered = false;
};
Optimizer RMSProp(const Operand& learning_rate, const RMSPropOptions& options = {});

// The others touch only the rows of a sparse gradient. Adam decays the moments of all rows, and moves them all.
struct AdamOptions {
  Operand beta1 = 0.9;
  Operand beta2 = 0.999;
  Operand epsilon = 1e-8;
};
Optimizer Adam(const Operand& learning_rate = 1e-3, const AdamOptions& options = {});

}  // namespace hr
