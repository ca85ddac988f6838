#include "core/io/disk.h"
#include "core/io/file.h"
#include "graph/extract.h"
#include "graph/variables.h"
#include "graph/write.h"
#include "train/export.h"
#include "train/inference_part.h"

namespace hr {
namespace {

absl::StatusOr<GraphPart> NameEnds(const Graph& graph, const Signature& signature) {
  GraphPart part;
  absl::flat_hash_set<std::string> names;
  absl::flat_hash_set<Value> fed;
  const auto claim = [&](const std::string& key) {
    return *names.insert(FreeNodeName(key, [&](const std::string& name) { return names.contains(name); })).first;
  };
  for (const auto& [key, spec] : signature.inputs) {
    HR_ASSIGN_OR_RETURN(const Value value, graph.FindValue(spec.tensor));
    if (!fed.insert(value).second) continue;  // it has another key too
    const std::string name = claim(key);
    if (!IsOptional(value) || value.node->name() != name) part.inputs[name] = value;
  }
  for (const auto& [key, spec] : signature.outputs) {
    HR_ASSIGN_OR_RETURN(const Value value, graph.FindValue(spec.tensor));
    part.outputs[claim(key)] = value;
  }
  return part;
}

}  // namespace

absl::Status ExportFrozenGraph(const Model& model, const std::string& path, const Signature& signature,
                               GraphFormat format) {
  HR_ASSIGN_OR_RETURN(const InferencePart inference,
                      FindInferencePart(model, {{std::string(kDefaultSignature), signature}}));
  HR_REQUIRE(inference.assets.empty() && inference.table_imports.empty(), "Cannot freeze the model, because it needs ",
             inference.assets.empty() ? "the tables in its checkpoint" : "its assets",
             ". Export a SavedModel instead.");
  HR_ASSIGN_OR_RETURN(GraphPart part, NameEnds(model.graph(), inference.signatures.begin()->second));
  part.targets = inference.init;
  part.freeze = [&](const Node& variable) -> absl::StatusOr<Tensor> {
    HR_ASSIGN_OR_RETURN(const std::vector<Tensor> values, model.session().Run({}, {ReadVariable(variable.output())}));
    return values[0];
  };
  // The name must be this very one, so the node is not made in the graph, which may have one already.
  HR_ASSIGN_OR_RETURN(headrace::GraphDef proto, Extract(model.graph(), part));
  if (!inference.init.empty()) {
    headrace::NodeDef& init = *proto.add_node();
    init.set_name(kTablesInitializer);
    init.set_op("NoOp");
    for (const Node* effect : inference.init) init.add_input("^" + effect->name());
  }
  HR_ASSIGN_OR_RETURN(const std::string bytes, Serialize(proto, format));
  HR_RETURN_IF_ERROR(CheckPath(path));
  HR_RETURN_IF_ERROR(MakeFolders(Disk::Real(), FolderOf(path)));
  return WriteFile(path, bytes);
}

}  // namespace hr
