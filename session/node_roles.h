// What the nodes of savers, init ops and training steps do, for those that take them apart.
#pragma once

#include "graph/build.h"
#include "graph/editor.h"
#include "graph/op_record.h"
#include "graph/region.h"
#include "graph/variables.h"

namespace hr {

inline bool IsVariable(const Node& node) { return node.status().ok() && OpOf(node)->declares_variable; }

// Whether it runs for what it changes, such as a variable, a table or a file, and not for a result.
inline bool HasEffect(const Node& node) {
  if (!node.status().ok() || node.inputs().empty()) return false;
  const OpRecord& op = *OpOf(node);
  return op.stateful && !op.has_no_effect && !op.is_call && (node.num_outputs() == 0 || op.ForwardsRef());
}

// Whether it may give other values in each run, though no variable decides them: as a random op or an input pipeline
// does. They can be fetched, and fed.
inline bool IsDraw(const Node& node) {
  if (!node.status().ok() || RegionOf(node) != nullptr || FlowOf(node) != nullptr || node.num_outputs() == 0)
    return false;
  const OpRecord& op = *OpOf(node);
  if (!op.stateful || op.must_be_fed || op.declares_variable || op.is_call || op.is_old_flow) return false;
  for (int i = 0; i < node.inputs().size(); ++i) {
    const Value input = node.inputs()[i];
    if ((InputArg(node, i).is_ref || input.dtype() == kResource) && FindVariable(input) != nullptr) return false;
  }
  for (int i = 0; i < node.num_outputs(); ++i) {
    if (node.output(i).dtype() == kResource || node.output(i).dtype() == kVariant) return false;
  }
  return op.successor.empty();  // its strings are handles
}

inline bool IsAssignment(const Node& node) {
  return node.op_name() == "Assign" || node.op_name() == "AssignVariableOp";
}

inline const Node* BuildAssignment(const Node& variable, Value value, bool keeps_shape) {
  return BuildNode(variable.output().dtype() == kResource ? "AssignVariableOp" : "Assign", {variable.output(), value},
                   {{"validate_shape", keeps_shape}});
}

// What a tensor is a mere copy of. The search ends at `fed`.
inline Value Original(Value value, Value fed = {}) {
  while (value != fed && value.status().ok() && (value.node->op_name() == "Identity" || OpOf(*value.node)->is_call))
    value = value.node->inputs()[value.index];
  return value;
}

}  // namespace hr
