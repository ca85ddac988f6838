// Finds a model's files from whichever of them, or of their folders, somebody points at.
#pragma once

#include <string>

#include "core/status.h"

namespace hr {

struct ModelPaths {
  std::string file;        // holds the graph
  std::string folder;      // absolute
  std::string checkpoint;  // its prefix, if the file is a checkpoint's MetaGraph
};

// Unless the model is `trusted`, no link and no path in a state file may lead out of the folder that is searched.
// With `or_weights`, a checkpoint that has no graph is no error, and its `file` is empty.
absl::StatusOr<ModelPaths> FindModel(const std::string& path, bool trusted, bool or_weights = false);

}  // namespace hr
