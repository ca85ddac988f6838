// What each optimizer keeps, and how it updates a variable. hr::Optimizer and Python's classes both follow these rules,
// and each makes the variables in its own way.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "graph/gradient.h"

namespace hr::internal {

// One variable's share of a step. Variables are refs or handles.
struct Update {
  Value variable;
  Grad grad;        // its dense_shape is not needed
  Values slots;     // as UpdateRule lists them
  Values powers;    // likewise
  Values settings;  // scalars of any float type: the learning rate, then those that the rule's function lists
  bool use_locking = false;
};

struct UpdateRule {
  // A variable of the same shape beside each one that is trained.
  struct Slot {
    std::string name;
    double start = 0;
  };
  // A scalar variable that starts as one of the settings, and is multiplied by it after each step.
  struct Power {
    std::string name;
    int setting = 0;
  };

  const Node* Apply(Update update) const;
  // The nodes that end a step. They must be built to wait for all its updates.
  std::vector<const Node*> Finish(const Values& variables_of_powers, const Values& settings) const;

  std::string name;
  std::vector<Slot> slots;  // in the order in which they are made, which decides their variables' names
  std::vector<Power> powers;
  bool needs_unique_rows = true;  // a sparse gradient must go through SumDuplicates first
  // Gets the settings and the powers as values of the gradient's type.
  std::function<const Node*(const Update&)> build;
};

UpdateRule GradientDescentRule();
UpdateRule MomentumRule(bool nesterov);  // momentum
UpdateRule AdagradRule(double initial_accumulator);
UpdateRule AdadeltaRule();              // rho, epsilon
UpdateRule RMSPropRule(bool centered);  // decay, momentum, epsilon
UpdateRule AdamRule();                  // beta1, beta2, epsilon

// The same sparse gradient, with each index once.
Grad SumDuplicates(const Grad& grad);

}  // namespace hr::internal
