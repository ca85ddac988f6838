#include "train/inference_part.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "graph/op_record.h"
#include "graph/region.h"
#include "graph/subgraph.h"
#include "graph/tensor_name.h"
#include "graph/variables.h"
#include "session/likely_signature.h"
#include "session/meta_proto.h"
#include "session/node_roles.h"
#include "train/export.h"

namespace hr {
namespace {

using Nodes = std::vector<const Node*>;

absl::StatusOr<Values> Resolve(const Graph& graph, TensorSpecs& specs) {
  Values values;
  for (auto& [name, spec] : specs) {
    HR_ASSIGN_OR_RETURN(const Value value, graph.FindValue(spec.tensor));
    if (value.dtype() != kUnknownType) spec.dtype = value.dtype();
    HR_REQUIRE(spec.dtype != kUnknownType && spec.dtype != kResource && spec.dtype != kVariant, "'", spec.tensor,
               "' cannot be an input or an output, since its type is ", spec.dtype);
    spec.tensor = value.name();
    spec.shape = Merge(spec.shape, value.shape()).value_or(value.shape());
    values.push_back(value);
  }
  return values;
}

// Returns the nodes that the signature needs.
absl::StatusOr<Nodes> Complete(const Graph& graph, Signature& signature) {
  HR_REQUIRE(!signature.outputs.empty(), "it has no outputs");
  HR_ASSIGN_OR_RETURN(Values inputs, Resolve(graph, signature.inputs));
  HR_ASSIGN_OR_RETURN(const Values outputs, Resolve(graph, signature.outputs));
  for (const Node* node : NeededNodes(inputs, outputs, {})) {
    if (OpOf(*node) == nullptr || !OpOf(*node)->must_be_fed) continue;
    HR_RETURN_IF_ERROR(node->status());
    const auto taken = [&](const std::string& name) { return signature.inputs.contains(name); };
    signature.inputs[FreeNodeName(node->name(), taken)] = SpecOf(inputs.emplace_back(node->output()));
  }
  if (signature.method.empty()) signature.method = "tensorflow/serving/predict";
  return NeededNodes(inputs, outputs, {});
}

// The declaration of the variable that a node writes to, or null.
const Node* Written(const Node& node) { return HasEffect(node) ? FindVariable(node.inputs()[0]) : nullptr; }

absl::flat_hash_set<std::string> VariableKeys(const absl::flat_hash_set<const Node*>& nodes) {
  absl::flat_hash_set<std::string> keys;
  for (const Node* node : nodes) {
    if (IsVariable(*node)) keys.insert(VariableKey(*node));
  }
  return keys;
}

// An init op may also initialise the variables of metrics and optimizers. Only its other effects are kept.
void AddInit(const Nodes& ops, InferencePart& part) {
  Nodes effects = NeededNodes({}, {}, ops);
  if (std::ranges::any_of(effects,
                          [](const Node* node) { return OpOf(*node) == nullptr || OpOf(*node)->is_old_flow; })) {
    part.nodes.insert(effects.begin(), effects.end());
    part.init = ops;
    return;
  }
  std::erase_if(effects, [](const Node* node) {
    return RegionOf(*node) != nullptr || (!HasEffect(*node) && FlowOf(*node) == nullptr);
  });
  // What is kept may read further variables, such as one that holds an asset's path.
  for (size_t kept = -1; kept != part.init.size();) {
    kept = part.init.size();
    part.init.clear();
    const absl::flat_hash_set<std::string> used = VariableKeys(part.nodes);
    std::ranges::copy_if(effects, std::back_inserter(part.init), [&](const Node* node) {
      return Written(*node) == nullptr || used.contains(VariableKey(*Written(*node)));
    });
    for (const Node* node : NeededNodes({}, {}, part.init)) part.nodes.insert(node);
  }
}

void AddState(const OpenModel& model, InferencePart& part) {
  absl::flat_hash_set<std::string> seen;
  for (const Node* node : part.init) {
    if (Written(*node) != nullptr && IsAssignment(*node)) seen.insert(VariableKey(*Written(*node)));
  }
  for (const Node* node : model.graph.nodes()) {
    if (part.nodes.contains(node) && IsVariable(*node) && seen.insert(VariableKey(*node)).second)
      part.variables.push_back(node);
  }
  const auto saver = model.nodes.find(model.stored.restore_op);
  if (saver == model.nodes.end()) return;
  for (const Node* node : NeededNodes({}, {}, {saver->second})) {
    if (node->op_name().starts_with("LookupTableImport") && node->status().ok() &&
        part.nodes.contains(Original(node->inputs()[0]).node)) {
      part.table_imports.push_back(node);
    }
  }
}

// A MetaGraph lists the constants that name its files, which stay where its author had them.
void AddAssets(const OpenModel& model, InferencePart& part) {
  std::map<std::string, std::string> files = model.stored.assets;
  for (const std::string& name : Collection(*model.stored.meta, "asset_filepaths").node_list().value()) {
    const absl::StatusOr<Value> value = model.graph.FindValue(name);
    if (value.ok() && value->dtype() == kString && value->shape() == Shape() && InfoOf(*value).has_value())
      files.emplace(value->name(), *InfoOf(*value).value.data<std::string>());
  }
  for (const auto& [tensor, path] : files) {
    const Node* node = GraphEditor::Lookup(model.graph, ParseTensorName(tensor).node);
    if (part.nodes.contains(node)) part.assets[node->name()] = path;
  }
}

}  // namespace

Signatures InferenceSignatures(const Model& model) {
  Signatures kept = model.signatures();
  std::erase_if(kept, [&](const auto& entry) {
    Signature signature = entry.second;
    const absl::StatusOr<Nodes> nodes = Complete(model.graph(), signature);
    const auto writes = [](const Node* node) { return Written(*node) != nullptr; };
    return entry.first != kDefaultSignature && (!nodes.ok() || std::ranges::any_of(*nodes, writes));
  });
  return kept.empty() ? model.signatures() : kept;
}

absl::StatusOr<InferencePart> FindInferencePart(const Model& model, const Signatures& signatures) {
  const OpenModel& open = OpenModel::Of(model);
  InferencePart part = {.signatures = signatures};
  for (auto& [name, signature] : part.signatures) {
    const absl::StatusOr<Nodes> nodes = Complete(open.graph, signature);
    HR_RETURN_IF_ERROR(Annotate(nodes.status(), absl::StrCat("Cannot export signature '", name, "'")));
    part.nodes.insert(nodes->begin(), nodes->end());
  }
  HR_ASSIGN_OR_RETURN(const Nodes init, InitOps(open.stored, open.nodes, Nodes(part.nodes.begin(), part.nodes.end())));
  AddInit(init, part);
  AddState(open, part);
  AddAssets(open, part);
  return part;
}

bool IsOptional(Value input) {
  return input.node->op_name() == "PlaceholderWithDefault" && input.status().ok() &&
         InfoOf(input.node->inputs()[0]).has_value();
}

std::string FreeNodeName(std::string key, absl::FunctionRef<bool(const std::string&)> taken) {
  std::ranges::replace_if(key, [](char c) { return !absl::ascii_isalnum(c) && c != '.' && c != '/' && c != '-'; }, '_');
  if (key.empty() || !absl::ascii_isalnum(key[0])) key.insert(0, "node");
  std::string name = key;
  for (int suffix = 1; taken(name); ++suffix) name = absl::StrCat(key, "_", suffix);
  return name;
}

}  // namespace hr
