#pragma once

#include <optional>
#include <vector>

#include "session/plan.h"

namespace hr {

// A step while its plan is being made.
struct Stage {
  const Step* step;
  std::optional<PreparedKernel> kernel;  // nothing if the step is dynamic
  bool keeps_shape = true;               // false if an epilogue broadcasts its kernel's result
};

// By root: the last stage that uses it or a view of it. For a fetch, that is one past the last.
inline std::vector<int> FindDeaths(absl::Span<const Stage> stages, const Plan& plan) {
  std::vector<int> deaths(plan.slots.size());
  for (int i = 0; i < stages.size(); ++i) {
    for (const int slot : stages[i].step->inputs) deaths[plan.slots[slot].root] = i;
    for (const int slot : stages[i].step->outputs) deaths[plan.slots[slot].root] = i;
  }
  for (const int slot : plan.program->fetches) deaths[plan.slots[slot].root] = std::ssize(stages);
  return deaths;
}

}  // namespace hr
