// The result is a SavedModel as TensorFlow 1 writes them, which every later loader reads too: one flat graph, a saver,
// and collections.
#include <algorithm>
#include <array>
#include <filesystem>

#include "core/io/checkpoint.h"
#include "core/io/folder.h"
#include "graph/attr_proto.h"
#include "graph/build.h"
#include "graph/extract.h"
#include "graph/imported.h"
#include "graph/region.h"
#include "graph/tensor_name.h"
#include "graph/variables.h"
#include "graph/write.h"
#include "headrace/proto/saved_model.pb.h"
#include "session/meta_proto.h"
#include "session/node_roles.h"
#include "train/export.h"
#include "train/inference_part.h"

namespace hr {
namespace {

namespace fs = std::filesystem;

// Replacing a folder removes all that is in it.
absl::Status CheckReplaceable(const std::string& folder) {
  constexpr std::array kOwn = {".", "..", "saved_model.pb", "saved_model.pbtxt", "fingerprint.pb", "keras_metadata.pb"};
  const std::vector<std::string> names = NamesIn(folder);
  const bool is_model = std::ranges::any_of(names, [](auto& name) { return name.starts_with("saved_model.pb"); });
  for (const std::string& name : names) {
    if (std::ranges::count(kOwn, name) == 0 && !(is_model && (name == "variables" || name == kAssetsFolder))) {
      return absl::AlreadyExistsError(absl::StrCat("Cannot export to '", folder, "', which holds '", name,
                                                   "'. Name a folder that is new, or holds only a SavedModel."));
    }
  }
  return absl::OkStatus();
}

// An asset may be a folder.
absl::Status CopyAsset(const std::string& from, const std::string& to, const FileAccess& access, int depth = 0) {
  constexpr int kDeepest = 16;  // links may go round
  HR_RETURN_IF_ERROR(access.CheckRead(from));
  std::error_code ignored;
  if (!fs::is_directory(from, ignored)) return CopyFile(Disk::Real(), from, to);
  HR_REQUIRE(depth < kDeepest, "The asset '", from, "' is nested too deeply");
  HR_RETURN_IF_ERROR(MakeFolders(Disk::Real(), to));
  for (const std::string& name : NamesIn(from)) {
    if (name != "." && name != "..")
      HR_RETURN_IF_ERROR(CopyAsset(fs::path(from) / name, fs::path(to) / name, access, depth + 1));
  }
  return absl::OkStatus();
}

// Those of TensorFlow 1 by the names of their nodes, and those of TensorFlow 2 by their shared names.
absl::flat_hash_set<std::string> TrainableNames(const headrace::MetaGraphDef& meta) {
  absl::flat_hash_set<std::string> names;
  for (const std::string& bytes : Collection(meta, "trainable_variables").bytes_list().value()) {
    if (headrace::VariableDef def; def.ParseFromString(bytes)) names.emplace(ParseTensorName(def.variable_name()).node);
  }
  for (const auto& object : meta.object_graph_def().nodes()) {
    if (object.variable().trainable()) names.insert(object.variable().name());
  }
  return names;
}

class Writer {
 public:
  Writer(const Model& model, InferencePart inference)
      : model_(model),
        stored_(OpenModel::Of(model).stored),
        inference_(std::move(inference)),
        meta_(*proto_.add_meta_graphs()) {}

  absl::Status Write(const std::string& folder) {
    proto_.set_saved_model_schema_version(1);
    meta_.mutable_meta_info_def()->add_tags(kServeTag);
    if (!inference_.variables.empty() || !inference_.table_imports.empty()) HR_RETURN_IF_ERROR(AddSaver(folder));
    if (!inference_.init.empty()) {
      const Node* init = part_.targets.emplace_back(Group(model_.graph(), inference_.init, "init_op"));
      CollectionOf(kMainOpCollection).mutable_node_list()->add_value(init->name());
    }
    for (auto& [name, signature] : inference_.signatures) HR_RETURN_IF_ERROR(NameInputs(signature.inputs));
    for (auto& [name, signature] : inference_.signatures) {
      HR_RETURN_IF_ERROR(NameOutputs(signature.outputs));
      SignatureToProto(signature, (*meta_.mutable_signature_def())[name]);
    }
    HR_ASSIGN_OR_RETURN(*meta_.mutable_graph_def(), Extract(model_.graph(), part_));
    HR_RETURN_IF_ERROR(AddAssets(absl::StrCat(folder, "/", kAssetsFolder)));
    HR_ASSIGN_OR_RETURN(const std::string bytes, Serialize(proto_, GraphFormat::kBinary));
    return ReplaceFile(Disk::Real(), folder + "/saved_model.pb", bytes);
  }

 private:
  headrace::CollectionDef& CollectionOf(std::string_view key) { return (*meta_.mutable_collection_def())[key]; }

  // The node that is to stand for a value. No other node is renamed for its sake, since the MetaGraph names some.
  std::string NameFor(const std::string& key, Value value) const {
    return FreeNodeName(key, [&](const std::string& name) {
      const Node* other = GraphEditor::Lookup(model_.graph(), name);
      return part_.inputs.contains(name) || part_.outputs.contains(name) ||
             (other != nullptr && (other != value.node || other->num_outputs() > 1));
    });
  }

  absl::Status NameInputs(TensorSpecs& inputs) {
    for (auto& [key, spec] : inputs) {
      HR_ASSIGN_OR_RETURN(const Value value, model_.graph().FindValue(spec.tensor));
      // What another signature computes must stay as it is, and is fed where it lies.
      if (inference_.nodes.contains(value.node) || IsOptional(value)) {
        HR_REQUIRE(!IsCall(*value.node) && FlowOf(*value.node) == nullptr, "Cannot export '", spec.tensor,
                   "' as an input, since it is a result of a function or a loop that must still run");
        part_.targets.push_back(value.node);
        continue;
      }
      if (!fed_.contains(value)) part_.inputs[fed_[value] = NameFor(key, value)] = value;
      spec.tensor = fed_[value] + ":0";
    }
    return absl::OkStatus();
  }

  absl::Status NameOutputs(TensorSpecs& outputs) {
    for (auto& [key, spec] : outputs) {
      HR_ASSIGN_OR_RETURN(const Value value, model_.graph().FindValue(spec.tensor));
      const std::string name = NameFor(key, value);
      part_.outputs[name] = value;
      spec.tensor = name + ":0";
    }
    return absl::OkStatus();
  }

  // Adds the nodes of a saver to the graph, and writes the checkpoint.
  absl::Status AddSaver(const std::string& folder) {
    const Scope scope(model_.graph(), {.name = "saver"});
    std::vector<std::string> keys;
    Values values;
    for (const Node* variable : inference_.variables) {
      keys.push_back(variable->name());
      const Value own = variable->output();
      values.push_back(own.dtype() == kResource ? ReadVariable(own) : Build("Identity", {own}));
    }
    for (const Node* import : inference_.table_imports) {
      const Value table = Original(import->inputs()[0]);
      const Values entries =
          BuildAll(table.dtype() == kResource ? "LookupTableExportV2" : "LookupTableExport", {table},
                   {{"Tkeys", import->inputs()[1].dtype()}, {"Tvalues", import->inputs()[2].dtype()}});
      HR_RETURN_IF_ERROR(entries[0].status());
      keys.insert(keys.end(), {table.node->name() + "-keys", table.node->name() + "-values"});
      values.insert(values.end(), entries.begin(), entries.end());
    }
    HR_RETURN_IF_ERROR(BuildSaver(keys, values));

    // The save op itself would be refused if the model is not trusted.
    HR_ASSIGN_OR_RETURN(const std::vector<Tensor> tensors,
                        model_.session().Run({}, std::vector<ValueRef>(values.begin(), values.end())));
    std::vector<SavedTensor> saved(keys.size());
    for (size_t i = 0; i < keys.size(); ++i) saved[i] = {keys[i], tensors[i]};
    return WriteCheckpoint(absl::StrCat(folder, "/", kVariablesPrefix), saved);
  }

  // The values are the variables', and then the keys and values of each table.
  absl::Status BuildSaver(const std::vector<std::string>& keys, const Values& values) {
    const int count = static_cast<int>(keys.size());
    const Value prefix = Constant(Tensor::Scalar(std::string("model")));
    Operands operands = {prefix, Constant(Tensor::Of<std::string>({count}, keys)),
                         Constant(Tensor::Of<std::string>({count}, std::vector<std::string>(count)))};
    std::vector<DType> dtypes(count);
    std::ranges::transform(values, dtypes.begin(), &Value::dtype);
    const Values read = BuildAll("RestoreV2", operands, {{"dtypes", std::move(dtypes)}});
    HR_RETURN_IF_ERROR(read[0].status());
    operands.insert(operands.end(), values.begin(), values.end());
    HR_ASSIGN_OR_RETURN(const Node* save, model_.graph().Add({.op = "Identity",
                                                              .inputs = {prefix},
                                                              .name = "saver/save",
                                                              .control_inputs = {BuildNode("SaveV2", operands)}}));

    const absl::flat_hash_set<std::string> trainable = TrainableNames(*stored_.meta);
    std::vector<const Node*> steps;
    int place = 0;
    for (const Node* variable : inference_.variables) {
      steps.push_back(BuildAssignment(*variable, read[place], variable->attr<Shape>("shape").known()));
      List(*variable, *steps.back(), values[place++],
           trainable.contains(variable->name()) || trainable.contains(variable->attr<std::string>("shared_name")));
    }
    for (const Node* import : inference_.table_imports) {
      steps.push_back(BuildNode(import->op_name(), {Original(import->inputs()[0]), read[place], read[place + 1]}));
      place += 2;
    }
    const Node* restore = Group(model_.graph(), std::move(steps), "restore_all");
    HR_RETURN_IF_ERROR(restore->status());
    part_.targets.insert(part_.targets.end(), {save, restore});

    headrace::SaverDef& saver = *meta_.mutable_saver_def();
    saver.set_filename_tensor_name(prefix.name());
    saver.set_save_tensor_name(save->output().name());
    saver.set_restore_op_name(restore->name());
    saver.set_version(headrace::SaverDef::V2);
    return absl::OkStatus();
  }

  // The initial values are gone, so what restores a variable stands for its initializer.
  void List(const Node& variable, const Node& assignment, Value snapshot, bool trainable) {
    headrace::VariableDef def;
    def.set_variable_name(variable.output().name());
    def.set_initializer_name(assignment.name());
    def.set_snapshot_name(snapshot.name());
    def.set_is_resource(variable.output().dtype() == kResource);
    def.set_trainable(trainable);
    CollectionOf("variables").mutable_bytes_list()->add_value(def.SerializeAsString());
    if (trainable) CollectionOf("trainable_variables").mutable_bytes_list()->add_value(def.SerializeAsString());
  }

  absl::Status AddAssets(const std::string& folder) {
    std::map<std::string, std::string> sources;  // by the names of their copies
    for (headrace::NodeDef& node : *meta_.mutable_graph_def()->mutable_node()) {
      const auto source = inference_.assets.find(node.name());
      if (source == inference_.assets.end()) continue;
      const std::string own = (fs::path(source->second) / "").lexically_normal().parent_path().filename();
      std::string name = own;
      for (int suffix = 1; sources.emplace(name, source->second).first->second != source->second; ++suffix)
        name = absl::StrCat(own, "_", suffix);
      MakeConstant(node, Tensor::Scalar(name));
      headrace::AssetFileDef& asset = *meta_.add_asset_file_def();
      asset.set_filename(name);
      asset.mutable_tensor_info()->set_name(node.name() + ":0");
      // Older loaders look only here.
      google::protobuf::Any& item = *CollectionOf(kAssetsCollection).mutable_any_list()->add_value();
      item.set_type_url("type.googleapis.com/tensorflow.AssetFileDef");
      item.set_value(asset.SerializeAsString());
    }
    for (const auto& [name, source] : sources) {
      HR_RETURN_IF_ERROR(MakeFolders(Disk::Real(), folder));
      HR_RETURN_IF_ERROR(CopyAsset(source, fs::path(folder) / name, stored_.access));
    }
    return absl::OkStatus();
  }

  const Model& model_;
  const StoredModel& stored_;
  InferencePart inference_;
  GraphPart part_;
  absl::flat_hash_map<Value, std::string> fed_;
  headrace::SavedModel proto_;
  headrace::MetaGraphDef& meta_;
};

}  // namespace

absl::Status ExportSavedModel(const Model& model, const std::string& folder, const Signatures& signatures) {
  HR_REQUIRE(!folder.empty(), "The folder to export to needs a name");
  HR_RETURN_IF_ERROR(CheckReplaceable(folder));
  if (signatures.empty() && model.signatures().empty()) return OpenModel::Of(model).FindSignature("").status();
  HR_ASSIGN_OR_RETURN(InferencePart inference,
                      FindInferencePart(model, signatures.empty() ? InferenceSignatures(model) : signatures));
  return ReplaceFolder(folder, [&](const std::string& draft) { return Writer(model, inference).Write(draft); });
}

}  // namespace hr
