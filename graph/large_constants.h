// The large tensors of a GraphDef, held apart from it. What remains is a light GraphDef, in whose attrs placeholders
// stand for them. That is cheap to copy, to edit and to keep, and all that is made of it shares one copy of each
// tensor. This needs no protobuf header.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "graph/graph_def.h"

namespace headrace {
class AttrValue;
class GraphDef;
}  // namespace headrace

namespace hr {

// Copies share the tensors. No two tensors in a process have the same placeholder, and one that is not ours is left
// alone.
class LargeConstants {
 public:
  // Moves them out of the nodes and the functions. A damaged one stays, for the importer to report.
  void TakeFrom(headrace::GraphDef& graph);
  // Writes them in the place of their placeholders.
  void PutBack(headrace::GraphDef& graph) const;

  // What a placeholder stands for. Null for any other attr.
  const Attr* Find(const headrace::AttrValue& attr) const;

  int64_t num_bytes() const { return num_bytes_; }  // as the GraphDefs held them

 private:
  struct Constant {
    Attr value;
    bool listed = false;  // in a field such as float_val, and not in tensor_content
  };

  absl::flat_hash_map<std::string, Constant> constants_;
  int64_t num_bytes_ = 0;
};

// These take a light GraphDef in the binary format. The second returns it whole.
absl::StatusOr<ImportedNodes> ImportLightGraphDef(Graph& graph, std::string_view light, const LargeConstants& constants,
                                                  const ImportOptions& options);
absl::StatusOr<std::string> WholeGraphDef(std::string_view light, const LargeConstants& constants);

}  // namespace hr
