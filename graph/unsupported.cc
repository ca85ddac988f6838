#include "graph/unsupported.h"

#include <map>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/strip.h"
#include "graph/closures.h"
#include "graph/editor.h"
#include "graph/op_record.h"
#include "headrace/proto/graph.pb.h"

namespace hr {
namespace {

// By op and reason.
using Found = std::map<std::pair<std::string, std::string>, Unsupported>;

// `keeper` is the node that will call these functions, if one is known.
void SearchLibrary(std::string_view graph_def, const Node* keeper, Found& found) {
  headrace::GraphDef proto;
  if (!proto.ParseFromString(graph_def)) return;
  absl::flat_hash_set<std::string_view> functions;
  for (const auto& function : proto.library().function()) functions.insert(function.signature().name());
  for (const auto& function : proto.library().function()) {
    for (const headrace::NodeDef& node : function.node_def()) {
      if (functions.contains(node.op()) || (!node.op().starts_with('_') && FindOp(node.op()) != nullptr)) continue;
      Unsupported& item = found[{node.op(), ""}];
      item.functions.insert(function.signature().name());
      if (keeper != nullptr && (item.nodes.empty() || item.nodes.back() != keeper)) item.nodes.push_back(keeper);
    }
  }
}

}  // namespace

std::vector<Unsupported> FindUnsupported(const Graph& graph) {
  Found found;
  for (const Node* node : graph.nodes()) {
    for (const auto& [name, attr] : AttrsOf(*node)) {
      if (const auto* bytes = std::get_if<Tensor>(&attr);
          name.starts_with(kLibraryAttrPrefix) && bytes != nullptr && bytes->dtype() == kUint8) {
        SearchLibrary(std::string_view(static_cast<const char*>(bytes->raw()), bytes->num_bytes()), node, found);
      }
    }
    if (node->status().ok()) continue;
    const bool unknown = OpOf(*node) == nullptr && absl::IsNotFound(node->status());
    const std::string reason(absl::StripPrefix(node->status().message(), Label(*node) + ": "));
    found[{node->op_name(), unknown ? "" : reason}].nodes.push_back(node);
  }
  for (const std::string& bytes : GraphEditor::Unread(graph)) SearchLibrary(bytes, nullptr, found);
  std::vector<Unsupported> all;
  all.reserve(found.size());
  for (auto& [key, item] : found) {
    std::tie(item.op, item.reason) = key;
    all.push_back(std::move(item));
  }
  return all;
}

}  // namespace hr
