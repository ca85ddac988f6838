// What of a loaded model an export keeps.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "session/open_model.h"

namespace hr {

struct InferencePart {
  // As they were asked for, with every input that they need, and with the graph's own names, types and shapes.
  Signatures signatures;
  absl::flat_hash_set<const Node*> nodes;  // all that they and `init` need, up to their inputs

  std::vector<const Node*> init;              // what counts of the model's init op
  std::vector<const Node*> variables;         // one declaration of each that `init` does not assign
  std::vector<const Node*> table_imports;     // the nodes of the model's saver that fill tables
  std::map<std::string, std::string> assets;  // their files, by the names of nodes
};

absl::StatusOr<InferencePart> FindInferencePart(const Model& model, const Signatures& signatures);

// Whether an input is a placeholder that has a constant to fall back on.
bool IsOptional(Value input);

// The nearest name that TensorFlow accepts for a node, and that is not `taken`.
std::string FreeNodeName(std::string key, absl::FunctionRef<bool(const std::string&)> taken);

}  // namespace hr
