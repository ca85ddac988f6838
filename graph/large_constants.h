// The large tensors of a GraphDef, held apart from it. What remains is a light GraphDef, in whose attrs placeholders
// stand for them. That is cheap to copy, to edit and to keep, and all that is made of it shares one copy of each
// tensor. This needs no protobuf header.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "core/io/spill.h"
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
  // An attr exactly as its GraphDef had it, for those who rebuild that one tensor at a time.
  struct Original {
    std::string placeholder;
    std::string attr;           // an AttrValue in the binary format
    int64_t content_bytes = 0;  // of a tensor_content that `attr` lacks, and that ReadContent gives
  };

  // Moves them out of the nodes and the functions. A damaged one stays, for the importer to report.
  void TakeFrom(headrace::GraphDef& graph, std::vector<Original>* originals = nullptr);
  // Writes them in the place of their placeholders.
  void PutBack(headrace::GraphDef& graph) const;

  // What a placeholder stands for. Null for any other attr.
  const Attr* Find(const headrace::AttrValue& attr) const;

  // Lets these leave memory until they are read: see core/io/spill.h. Call it once, before anything shares them.
  void SetAside(absl::Span<const std::string> placeholders);
  // Copies what an Original lacks. If that was set aside, it stays so.
  void ReadContent(const Original& original, char* to) const;

  int64_t num_bytes() const { return num_bytes_; }  // as the GraphDefs held them

 private:
  struct Constant {
    Attr value;
    bool listed = false;  // in a field such as float_val, and not in tensor_content
  };

  absl::flat_hash_map<std::string, Constant> constants_;
  int64_t num_bytes_ = 0;
  std::shared_ptr<const Spill> spill_;
};

// These take a light GraphDef in the binary format. The second returns it whole.
absl::StatusOr<ImportedNodes> ImportLightGraphDef(Graph& graph, std::string_view light, const LargeConstants& constants,
                                                  const ImportOptions& options);
absl::StatusOr<std::string> WholeGraphDef(std::string_view light, const LargeConstants& constants);

}  // namespace hr
