// A saver's restore op reads everything: optimizer state, and in a Keras 3 export a second copy of each weight. Nearly
// always it only assigns what it reads, and then we build a smaller one in its place.
#include "session/restore.h"

#include <unistd.h>

#include <algorithm>
#include <set>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_join.h"
#include "core/io/checkpoint.h"
#include "graph/build.h"
#include "graph/op_record.h"
#include "graph/region.h"
#include "graph/subgraph.h"
#include "graph/tensor_name.h"
#include "graph/variables.h"
#include "session/meta_proto.h"
#include "session/node_roles.h"

namespace hr {
namespace {

// A variable, and its place in the checkpoint.
struct Entry {
  const Node* variable;
  std::string key;
  std::string slice;
  bool keeps_shape = true;
};

struct Entries {
  std::vector<Entry> variables;
  std::set<std::string> keys;  // all that the saver reads
};

absl::StatusOr<const Node*> Named(const StoredModel& model, const ImportedNodes& nodes, std::string_view name) {
  const auto found = nodes.find(ParseTensorName(name).node);
  HR_REQUIRE(found != nodes.end(), model.file, ": it names '", name, "', which is not in its graph");
  return found->second;
}

// The strings that a RestoreV2 of this prefix takes as an input; null if it is no such node, or they are not known.
const std::string* Naming(const Node& node, Value prefix, int input) {
  if (node.op_name() != "RestoreV2" || !node.status().ok() || Original(node.inputs()[0], prefix) != prefix)
    return nullptr;
  const TensorInfo& info = InfoOf(Original(node.inputs()[input], prefix));
  return info.has_value() ? info.value.data<std::string>() : nullptr;
}

// Nothing if the restore op does more than assign what it reads, as it does to fill a table.
std::optional<Entries> EntriesOfSaver(const Node& restore, Value prefix) {
  Entries entries;
  for (const Node* node : NeededNodes({prefix}, {}, {&restore})) {
    if (!node->status().ok() || RegionOf(*node) != nullptr) return std::nullopt;
    if (const std::string* keys = Naming(*node, prefix, 1)) {
      entries.keys.insert(keys, keys + node->num_outputs());
    } else if (IsAssignment(*node)) {
      const Value read = Original(node->inputs()[1], prefix);
      const std::string *names = Naming(*read.node, prefix, 1), *slices = Naming(*read.node, prefix, 2);
      const Node* variable = FindVariable(node->inputs()[0]);
      if (names == nullptr || slices == nullptr || variable == nullptr) return std::nullopt;
      entries.variables.push_back(
          {variable, names[read.index], slices[read.index], node->attr<bool>("validate_shape")});
    } else if (HasEffect(*node)) {
      return std::nullopt;
    }
  }
  return entries;
}

// Without a saver, as in a TensorFlow Hub module, the global variables are stored under their names.
absl::StatusOr<Entries> EntriesOfCollection(const StoredModel& model, const ImportedNodes& nodes) {
  Entries entries;
  for (const std::string& bytes : Collection(*model.meta, "variables").bytes_list().value()) {
    headrace::VariableDef def;
    HR_REQUIRE(def.ParseFromString(bytes), model.file, ": its list of variables is damaged");
    const auto node = nodes.find(ParseTensorName(def.variable_name()).node);
    // Freezing a graph often leaves its collections as they were.
    if (node == nodes.end() || !IsVariable(*node->second)) continue;
    Entry& entry = entries.variables.emplace_back(node->second, node->first);
    if (const headrace::SaveSliceInfoDef& part = def.save_slice_info_def(); def.has_save_slice_info_def()) {
      entry.key = part.full_name();
      entry.slice = absl::StrJoin(part.full_shape(), " ");
      for (int axis = 0; axis < std::min(part.var_offset_size(), part.var_shape_size()); ++axis)
        absl::StrAppend(&entry.slice, axis == 0 ? " " : ":", part.var_offset(axis), ",", part.var_shape(axis));
    }
    entries.keys.insert(entry.key);
  }
  return entries;
}

void KeepNeeded(const std::vector<const Node*>& needed, std::vector<Entry>& entries) {
  absl::flat_hash_set<std::string> used;
  for (const Node* node : needed) {
    if (IsVariable(*node)) used.insert(VariableKey(*node));
  }
  std::erase_if(entries, [&](const Entry& entry) { return !used.contains(VariableKey(*entry.variable)); });
}

const Node* BuildRestore(Graph& graph, const std::string& prefix, const std::vector<Entry>& entries) {
  const Scope scope(graph, {.name = "restore"});
  const int count = static_cast<int>(entries.size());
  std::vector<std::string> keys(count), slices(count);
  std::vector<DType> dtypes(count);
  for (int i = 0; i < count; ++i) {
    keys[i] = entries[i].key;
    slices[i] = entries[i].slice;
    dtypes[i] = entries[i].variable->attr<DType>("dtype");
  }
  const Node* read = BuildNode(
      "RestoreV2",
      {Tensor::Scalar(prefix), Tensor::Of<std::string>({count}, keys), Tensor::Of<std::string>({count}, slices)},
      {{"dtypes", std::move(dtypes)}});
  if (!read->status().ok()) return read;
  std::vector<const Node*> assignments(count);
  for (int i = 0; i < count; ++i) {
    assignments[i] = BuildAssignment(*entries[i].variable, read->output(i), entries[i].keeps_shape);
  }
  return Group(graph, std::move(assignments), "all");
}

absl::Status RestoreVariables(const StoredModel& model, const ImportedNodes& nodes, Graph& graph, Session& session,
                              const std::optional<std::vector<const Node*>>& needed) {
  std::optional<Entries> entries;
  if (const auto saver = nodes.find(model.restore_op); saver != nodes.end()) {
    HR_ASSIGN_OR_RETURN(const Node* prefix, Named(model, nodes, model.prefix_tensor));
    HR_REQUIRE(prefix->num_outputs() > 0, model.file, ": its saver's '", model.prefix_tensor, "' is not a tensor");
    entries = EntriesOfSaver(*saver->second, prefix->output());
    if (!entries) {
      HR_RETURN_IF_ERROR(CheckpointReader::Open(model.checkpoint, model.access)
                             .status());  // a V1 checkpoint has other ops, which would be a puzzling error
      return session.Run({{prefix->output(), Tensor::Scalar(model.checkpoint)}}, {}, {saver->second}).status();
    }
  } else {
    HR_ASSIGN_OR_RETURN(entries, EntriesOfCollection(model, nodes));
  }
  if (needed) KeepNeeded(*needed, entries->variables);
  if (entries->variables.empty() && access(IndexPath(model.checkpoint).c_str(), F_OK) != 0) return absl::OkStatus();

  HR_ASSIGN_OR_RETURN(const CheckpointReader reader, CheckpointReader::Open(model.checkpoint, model.access));
  for (const Entry& entry : entries->variables) entries->keys.erase(entry.key);
  for (const std::string_view key : reader.names()) {
    if (entries->keys.contains(std::string(key))) HR_RETURN_IF_ERROR(reader.Verify(key));
  }
  if (entries->variables.empty()) return absl::OkStatus();
  return session.Run({}, {}, {BuildRestore(graph, model.checkpoint, entries->variables)}).status();
}

}  // namespace

absl::StatusOr<std::vector<const Node*>> InitOps(const StoredModel& model, const ImportedNodes& nodes,
                                                 const std::optional<std::vector<const Node*>>& needed) {
  std::vector<const Node*> ops;
  if (!model.init_op.empty()) {
    HR_ASSIGN_OR_RETURN(ops.emplace_back(), Named(model, nodes, model.init_op));
  }
  for (const std::string& name : model.table_initializers) {
    const auto found = nodes.find(name);
    if (found == nodes.end()) continue;
    // A table that nothing uses may well be filled from a file that only its author had.
    const Values& inputs = found->second->inputs();
    if (!needed || inputs.empty() || std::ranges::count(*needed, inputs[0].node) > 0) ops.push_back(found->second);
  }
  return ops;
}

absl::Status Restore(const StoredModel& model, const ImportedNodes& nodes, Graph& graph, Session& session,
                     std::optional<std::vector<const Node*>> needed) {
  HR_ASSIGN_OR_RETURN(const std::vector<const Node*> init, InitOps(model, nodes, needed));
  if (needed) std::ranges::copy(NeededNodes({}, {}, init), std::back_inserter(*needed));
  if (!model.checkpoint.empty()) {
    HR_RETURN_IF_ERROR(Annotate(RestoreVariables(model, nodes, graph, session, needed), "Cannot restore the model"));
  }
  if (init.empty()) return absl::OkStatus();
  return Annotate(session.Run({}, {}, std::vector<NodeRef>(init.begin(), init.end())).status(),
                  "Cannot initialise the model");
}

}  // namespace hr
