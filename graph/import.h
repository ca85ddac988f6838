#pragma once

#include "graph/graph_def.h"
#include "graph/large_constants.h"
#include "headrace/proto/graph.pb.h"

namespace hr {

// ImportGraphDef, after parsing. TensorFlow's quirks are dealt with here, so that no pass has to know them.
// If `proto` is light, `constants` are its own.
absl::StatusOr<ImportedNodes> ImportProto(Graph& graph, headrace::GraphDef proto, const ImportOptions& options,
                                          LargeConstants constants = {});

}  // namespace hr
