#include "graph/initial_values.h"

#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/strip.h"
#include "graph/tensor_name.h"

namespace hr {
namespace {

using headrace::NodeDef;

std::string_view SourceOf(std::string_view input) { return ParseTensorName(absl::StripPrefix(input, "^")).node; }

bool IsAssignedValue(const NodeDef& node, int input) {
  return input == 1 && (node.op() == "Assign" || node.op() == "AssignVariableOp");
}

}  // namespace

std::vector<std::string> InitialValues(const headrace::GraphDef& light) {
  // The search starts at the nodes that nothing reads, and does not follow what is assigned.
  absl::flat_hash_map<std::string_view, const NodeDef*> unreached;
  for (const NodeDef& node : light.node()) {
    for (const std::string& input : node.input()) unreached[SourceOf(input)] = nullptr;
  }
  std::vector<const NodeDef*> pending;
  for (const NodeDef& node : light.node()) {
    const auto read = unreached.find(node.name());
    (read != unreached.end() ? read->second : pending.emplace_back()) = &node;
  }
  absl::erase_if(unreached, [](const auto& entry) { return entry.second == nullptr; });  // dangling inputs
  while (!pending.empty()) {
    const NodeDef& node = *pending.back();
    pending.pop_back();
    for (int i = 0; i < node.input_size(); ++i) {
      if (IsAssignedValue(node, i)) continue;
      if (const auto source = unreached.extract(SourceOf(node.input(i)))) pending.push_back(source.mapped());
    }
  }

  std::vector<std::string> placeholders;
  for (const auto& [name, node] : unreached) {
    for (const auto& [key, attr] : node->attr()) {
      if (attr.has_placeholder()) placeholders.push_back(attr.placeholder());
    }
  }
  return placeholders;
}

}  // namespace hr
