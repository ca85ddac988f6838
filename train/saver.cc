#include "train/saver.h"

#include <utility>

#include "core/io/checkpoint.h"
#include "ops/builders.h"
#include "session/node_roles.h"

namespace hr {

Saver::Saver(Graph& graph) : variables_(graph.variables()) {
  if (variables_.empty()) return;
  const Scope scope(graph, {.name = "save"});
  const int count = static_cast<int>(variables_.size());
  std::vector<std::string> keys(count);
  std::vector<DType> dtypes(count);
  for (int i = 0; i < count; ++i) {
    keys[i] = variables_[i].value.node->name();
    dtypes[i] = variables_[i].value.dtype();
  }
  prefix_ = graph.Placeholder("filename", kString, {});
  const Operands naming = {prefix_, Constant(Tensor::Of<std::string>({count}, keys)),
                           Constant(Tensor::Of<std::string>({count}, std::vector<std::string>(count)))};

  Operands saved = naming;
  for (const VariableInfo& variable : variables_) saved.emplace_back(variable.value);
  save_ = BuildNode("SaveV2", saved);

  const Node* read = BuildNode("RestoreV2", naming, {{"dtypes", std::move(dtypes)}});
  std::vector<const Node*> assignments(count);
  for (int i = 0; i < count; ++i) {
    const Value variable = variables_[i].value;
    assignments[i] = BuildAssignment(*variable.node, read->output(i), variable.shape().known());
  }
  restore_ = Group(graph, std::move(assignments), "restore_all");
}

absl::Status Saver::Save(Session& session, const std::string& prefix) const { return Run(session, save_, prefix); }

absl::Status Saver::Restore(Session& session, const std::string& prefix) const {
  // An assignment checks its shape too, but only after others have run.
  HR_ASSIGN_OR_RETURN(const CheckpointReader reader, CheckpointReader::Open(prefix));
  for (const VariableInfo& variable : variables_) {
    const Value value = variable.value;
    HR_RETURN_IF_ERROR(reader.Find(value.node->name(), value.dtype(), value.shape()).status());
  }
  return Run(session, restore_, prefix);
}

absl::Status Saver::Run(Session& session, const Node* target, const std::string& prefix) const {
  if (target == nullptr) return absl::FailedPreconditionError("The graph had no variables when the Saver was made");
  return session.Run({{prefix_, Tensor::Scalar(prefix)}}, {}, {target}).status();
}

}  // namespace hr
