// What a model's files hold, before anything is imported or run. It needs no protobuf header.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/io/access.h"
#include "graph/graph_def.h"
#include "graph/large_constants.h"
#include "graph/model_format.h"
#include "session/model.h"

namespace headrace {
class MetaGraphDef;
}  // namespace headrace

namespace hr {

// The node that fills a frozen graph's tables.
inline constexpr std::string_view kTablesInitializer = "init_all_tables";

struct StoredModel {
  ModelFormat format = ModelFormat::kGraph;
  std::string file;    // the one that holds the graph
  std::string folder;  // absolute. It is what SessionOptions::confine_to takes if the model is not trusted.
  FileAccess access;   // confined to that folder, unless it is trusted

  // The checkpoint's absolute prefix; empty for a frozen graph. A SavedModel without variables has no such files.
  std::string checkpoint;
  std::string restore_op;     // empty if there is no saver
  std::string prefix_tensor;  // takes the prefix

  // The files of the assets, by tensor name. All exist. In `meta` these tensors are constants that hold these paths, so
  // they need not be fed.
  std::map<std::string, std::string> assets;
  std::string init_op;                          // a node to run after restoring; empty if there is none
  std::vector<std::string> table_initializers;  // nodes; listed only if there is no init op

  Signatures signatures;  // as saved, without those that stand for the init op and the train op

  // For a frozen graph it has only the graph.
  std::shared_ptr<headrace::MetaGraphDef> meta;
};

// Takes what Model::Load takes, and heeds `tags` and `trusted`. Devices are cleared unless they are to be kept.
absl::StatusOr<StoredModel> ReadModel(const std::string& path, const LoadOptions& options, bool keep_devices = false);

// Imports the graph, and takes it out of `meta`: its constants are taken as below, and never copied in memory.
absl::StatusOr<ImportedNodes> ImportModel(Graph& graph, StoredModel& model, const ImportOptions& options = {});

// Leaves `meta` with a light graph. The initial values that a checkpoint is going to replace are set aside.
LargeConstants TakeLargeConstants(StoredModel& model);
// The same for a caller who rebuilds the whole graph from `originals`. As that is a copy, all are set aside.
LargeConstants TakeLargeConstants(StoredModel& model, std::vector<LargeConstants::Original>& originals);

// `meta` in the binary format.
absl::StatusOr<std::string> SerializeMetaGraph(const StoredModel& model);

}  // namespace hr
