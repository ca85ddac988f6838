#include "session/stored_model.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "absl/strings/str_join.h"
#include "core/io/access.h"
#include "core/io/foreign.h"
#include "graph/attr_proto.h"
#include "graph/import.h"
#include "graph/initial_values.h"
#include "graph/read.h"
#include "graph/tensor_name.h"
#include "graph/write.h"
#include "session/find_model.h"
#include "session/meta_proto.h"

namespace hr {
namespace {

using headrace::MetaGraphDef;
using Tags = std::set<std::string>;

Tags TagsOf(const MetaGraphDef& meta) {
  return {meta.meta_info_def().tags().begin(), meta.meta_info_def().tags().end()};
}

std::string Spell(const Tags& tags) { return absl::StrCat("{", absl::StrJoin(tags, ", "), "}"); }

absl::StatusOr<MetaGraphDef*> Choose(headrace::SavedModel& model, const Tags& wanted) {
  auto& metas = *model.mutable_meta_graphs();
  if (wanted.empty() && metas.size() == 1) return &metas[0];
  for (const Tags& tags : {wanted.empty() ? Tags{std::string(kServeTag)} : wanted, wanted}) {
    if (const auto found = std::ranges::find(metas, tags, TagsOf); found != metas.end()) return &*found;
  }
  const auto spell = [](std::string* text, const MetaGraphDef& meta) { *text += Spell(TagsOf(meta)); };
  return absl::NotFoundError(absl::StrCat("it has no MetaGraph with the tags ",
                                          Spell(wanted.empty() ? Tags{std::string(kServeTag)} : wanted),
                                          ". Those that it has are tagged ", absl::StrJoin(metas, ", ", spell)));
}

void ClearDevices(headrace::GraphDef& graph) {
  for (headrace::NodeDef& node : *graph.mutable_node()) node.clear_device();
  for (headrace::FunctionDef& function : *graph.mutable_library()->mutable_function()) {
    for (headrace::NodeDef& node : *function.mutable_node_def()) node.clear_device();
  }
}

std::string NodeOf(std::string_view tensor) { return std::string(ParseTensorName(tensor).node); }

absl::StatusOr<std::string> InitOp(const MetaGraphDef& meta) {
  if (const auto found = meta.signature_def().find(kInitOpSignature); found != meta.signature_def().end()) {
    const auto output = found->second.outputs().find(kInitOpSignature);
    HR_REQUIRE(output != found->second.outputs().end(), "its signature ", kInitOpSignature, " names no op");
    return NodeOf(output->second.name());
  }
  for (const std::string_view key : {kMainOpCollection, std::string_view("legacy_init_op")}) {
    const auto& names = Collection(meta, key).node_list().value();
    HR_REQUIRE(names.size() <= 1, "it must have one init op, but ", key, " holds ", absl::StrJoin(names, ", "));
    if (!names.empty()) return NodeOf(names[0]);
  }
  return "";
}

// A frozen graph has no collections, but keeps the node that tables_initializer() made if its author thought of it.
std::vector<std::string> TableInitializers(const MetaGraphDef& meta) {
  std::vector<std::string> names;
  for (const std::string& name : Collection(meta, "table_initializer").node_list().value())
    names.push_back(NodeOf(name));
  const auto& nodes = meta.graph_def().node();
  const auto group =
      std::ranges::find(nodes, kTablesInitializer, [](const auto& node) -> auto& { return node.name(); });
  if (!names.empty() || group == nodes.end()) return names;
  for (const std::string& input : group->input()) {
    if (input.starts_with('^')) names.push_back(input.substr(1));
  }
  return names;
}

absl::StatusOr<std::vector<headrace::AssetFileDef>> ListedAssets(const MetaGraphDef& meta) {
  std::vector<headrace::AssetFileDef> assets(meta.asset_file_def().begin(), meta.asset_file_def().end());
  if (!assets.empty()) return assets;
  for (const google::protobuf::Any& item : Collection(meta, kAssetsCollection).any_list().value()) {
    HR_REQUIRE(assets.emplace_back().ParseFromString(item.value()), "its list of assets is damaged");
  }
  return assets;
}

absl::StatusOr<std::string> FindAsset(const std::string& name, const std::string& folder, const FileAccess& access) {
  namespace fs = std::filesystem;
  HR_RETURN_IF_ERROR(CheckPath(name));
  const fs::path assets = fs::path(folder) / kAssetsFolder;
  std::error_code ignored;
  // A few writers have stored the path on their own machine.
  const fs::path own = assets / fs::path(name).filename();
  std::string path = name.starts_with('/') && fs::exists(own, ignored) ? own : assets / name;
  HR_RETURN_IF_ERROR(access.CheckRead(path));
  const absl::StatusOr<FileBytes> file = FileBytes::Open(path);
  if (absl::IsNotFound(file.status())) return absl::NotFoundError("its asset '" + path + "' is missing");
  HR_RETURN_IF_ERROR(file.status());
  const std::string_view unfetched = UnfetchedFile(*file);
  HR_REQUIRE(unfetched != kLfsPointer, "its asset '", path, "' is ", unfetched);
  return path;
}

// The graph holds the author's paths, or placeholders.
absl::Status BindAssets(StoredModel& model) {
  HR_ASSIGN_OR_RETURN(const std::vector<headrace::AssetFileDef> assets, ListedAssets(*model.meta));
  absl::flat_hash_map<std::string, std::string> by_node;
  for (const headrace::AssetFileDef& asset : assets) {
    HR_ASSIGN_OR_RETURN(by_node[NodeOf(asset.tensor_info().name())],
                        FindAsset(asset.filename(), model.folder, model.access));
  }
  for (headrace::NodeDef& node : *model.meta->mutable_graph_def()->mutable_node()) {
    const auto found = by_node.find(node.name());
    if (found == by_node.end()) continue;
    MakeConstant(node, Tensor::Scalar(found->second));
    model.assets[node.name() + ":0"] = found->second;
  }
  return absl::OkStatus();
}

absl::Status Describe(StoredModel& model) {
  const MetaGraphDef& meta = *model.meta;
  model.restore_op = NodeOf(meta.saver_def().restore_op_name());
  model.prefix_tensor = meta.saver_def().filename_tensor_name();
  HR_ASSIGN_OR_RETURN(model.init_op, InitOp(meta));
  if (model.init_op.empty()) model.table_initializers = TableInitializers(meta);
  for (const auto& [name, signature] : meta.signature_def()) {
    if (name == kInitOpSignature || name == "__saved_model_train_op") continue;
    absl::StatusOr<Signature> read = SignatureFromProto(signature);
    HR_RETURN_IF_ERROR(Annotate(read.status(), absl::StrCat("signature '", name, "'")));
    model.signatures[name] = *std::move(read);
  }
  return model.format == ModelFormat::kSavedModel ? BindAssets(model) : absl::OkStatus();
}

}  // namespace

absl::StatusOr<StoredModel> ReadModel(const std::string& path, const LoadOptions& options, bool keep_devices) {
  HR_ASSIGN_OR_RETURN(const ModelPaths paths, FindModel(path, options.trusted));
  HR_ASSIGN_OR_RETURN(ModelProto proto, ReadModelProto(paths.file));
  StoredModel model = {.format = proto.format, .file = paths.file, .folder = paths.folder};
  if (!options.trusted) model.access = FileAccess(model.folder);
  Tags tags;
  if (model.format == ModelFormat::kSavedModel) {
    model.checkpoint = absl::StrCat(model.folder, "/", kVariablesPrefix);
    tags.insert(options.tags.begin(), options.tags.end());
  } else {
    model.checkpoint = paths.checkpoint;
  }
  const absl::StatusOr<MetaGraphDef*> chosen = Choose(proto.model, tags);
  HR_RETURN_IF_ERROR(Annotate(chosen.status(), model.file));
  model.meta = std::make_shared<MetaGraphDef>(std::move(**chosen));
  if (!keep_devices) ClearDevices(*model.meta->mutable_graph_def());
  HR_RETURN_IF_ERROR(Annotate(Describe(model), model.file));
  return model;
}

absl::StatusOr<ImportedNodes> ImportModel(Graph& graph, StoredModel& model, const ImportOptions& options) {
  HR_CHECK(model.meta->has_graph_def());
  LargeConstants constants = TakeLargeConstants(model);
  const std::unique_ptr<headrace::GraphDef> proto(model.meta->release_graph_def());
  absl::StatusOr<ImportedNodes> nodes = ImportProto(graph, std::move(*proto), options, std::move(constants));
  if (!nodes.ok()) return Annotate(nodes.status(), model.file);
  return nodes;
}

LargeConstants TakeLargeConstants(StoredModel& model) {
  LargeConstants constants;
  constants.TakeFrom(*model.meta->mutable_graph_def());
  if (!model.checkpoint.empty() && constants.num_bytes() >= Spill::kWorthAFile) {
    constants.SetAside(InitialValues(model.meta->graph_def()));
  }
  return constants;
}

LargeConstants TakeLargeConstants(StoredModel& model, std::vector<LargeConstants::Original>& originals) {
  LargeConstants constants;
  constants.TakeFrom(*model.meta->mutable_graph_def(), &originals);
  std::vector<std::string> placeholders(originals.size());
  std::ranges::transform(originals, placeholders.begin(), &LargeConstants::Original::placeholder);
  constants.SetAside(placeholders);
  return constants;
}

absl::StatusOr<std::string> SerializeMetaGraph(const StoredModel& model) {
  return Serialize(*model.meta, GraphFormat::kBinary);
}

}  // namespace hr
