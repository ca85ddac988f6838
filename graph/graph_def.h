// Graphs in TensorFlow's GraphDef format, binary or text.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "graph/graph.h"

namespace hr {

enum class GraphFormat : uint8_t { kBinary, kText };

struct ImportOptions {
  // A scope for the imported names. One that is in use gets a suffix, as does a name that is taken.
  std::string scope;
  // Tensors of the graph, for the imported nodes to read in place of the named ones.
  std::map<std::string, Value> input_map;
};

// The imported nodes, by the names that they had in the GraphDef.
using ImportedNodes = absl::flat_hash_map<std::string, const Node*>;

// Adds all of a GraphDef's nodes, or none. A damaged GraphDef, a cycle, a dangling input or a duplicate name is an
// error here. An unknown op, or a mistake in a node's attrs, types or shapes, goes into Node::status.
absl::StatusOr<ImportedNodes> ImportGraphDef(Graph& graph, std::string_view graph_def, GraphFormat format,
                                             const ImportOptions& options = {});

// The same for a file, whose format is found from its content. A file without nodes is an error.
absl::StatusOr<ImportedNodes> ReadGraph(Graph& graph, const std::string& path, const ImportOptions& options = {});

// What was imported but not understood comes out again in the binary format.
absl::StatusOr<std::string> ExportGraphDef(const Graph& graph, GraphFormat format);
absl::Status WriteGraph(const Graph& graph, const std::string& path, GraphFormat format);

}  // namespace hr
