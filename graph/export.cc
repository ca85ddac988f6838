#include "graph/export.h"

#include <algorithm>
#include <vector>

#include "core/io/file.h"
#include "google/protobuf/util/message_differencer.h"
#include "graph/attr_proto.h"
#include "graph/editor.h"
#include "graph/exporter.h"
#include "graph/functions.h"
#include "graph/graph_def.h"
#include "graph/imported.h"
#include "graph/large_constants.h"
#include "graph/op_record.h"
#include "graph/region.h"
#include "graph/write.h"

namespace hr {
namespace {

std::vector<headrace::GraphDef> ParseUnread(const Graph& graph) {
  std::vector<headrace::GraphDef> parts;
  for (const std::string& bytes : GraphEditor::Unread(graph)) HR_CHECK(parts.emplace_back().ParseFromString(bytes));
  return parts;
}

int OldestAmong(const std::vector<headrace::GraphDef>& parts) {
  constexpr int kTensorFlow115 = 134;
  const auto producer = [](const headrace::GraphDef& part) { return part.versions().producer(); };
  return parts.empty() ? kTensorFlow115 : producer(*std::ranges::min_element(parts, {}, producer));
}

// Merges all but the nodes of the imported GraphDefs. Returns false if they had different functions under one name.
bool ExportUnread(const Graph& graph, headrace::GraphDef& proto) {
  Library library;
  bool agree = true;
  std::vector<headrace::GraphDef> parts = ParseUnread(graph);
  const std::vector<const LargeConstants*> kept = GraphEditor::Kept<LargeConstants>(graph);
  for (headrace::GraphDef& part : parts) {
    for (const LargeConstants* constants : kept) constants->PutBack(part);
    for (int i = part.library().function_size() - 1; i >= 0; --i) {
      const auto known = library.find(part.library().function(i).signature().name());
      if (known == library.end()) continue;
      agree = agree && google::protobuf::util::MessageDifferencer::Equals(*known->second, part.library().function(i));
      part.mutable_library()->mutable_function()->DeleteSubrange(i, 1);
    }
    proto.MergeFrom(part);
    part.clear_library();
    for (const auto& function : proto.library().function()) library[function.signature().name()] = &function;
  }
  proto.mutable_versions()->set_producer(OldestAmong(parts));
  return agree;
}

enum class Form : uint8_t { kAsItIs, kAsImported, kLeftOut };

// An imported node keeps its file's functions, unless it has grown or some later node looks inside, as gradients do.
std::vector<Form> ChooseForms(const std::vector<const Node*>& nodes, bool has_library) {
  std::vector<int> last_reader(nodes.size());
  for (const Node* node : nodes) {
    for (const Value input : node->inputs()) last_reader[IdOf(*input.node)] = IdOf(*node);
    for (const Node* input : node->control_inputs()) last_reader[IdOf(*input)] = IdOf(*node);
  }
  std::vector<Form> forms(nodes.size(), Form::kLeftOut);
  for (int id = static_cast<int>(nodes.size()) - 1; id >= 0; --id) {
    const Node& node = *nodes[id];
    if (RegionOf(node) != nullptr) continue;
    const Imported* imported = has_library ? ImportedOf(node) : nullptr;
    const bool intact =
        imported != nullptr && (FlowOf(node) == nullptr || FlowOf(node)->declared == node.num_outputs()) &&
        std::all_of(&last_reader[id - imported->inner], &last_reader[id], [&](int by) { return by <= id; });
    forms[id] = intact ? Form::kAsImported : Form::kAsItIs;
    if (intact) id -= imported->inner;
  }
  return forms;
}

// For a node alone, which only names its functions.
class NodeExporter final : public Exporter {
 public:
  using Exporter::Exporter;

 private:
  void WriteFunction(const std::string&, const Node&, const Region&, const Values&) override {}
};

}  // namespace

int OldestProducer(const Graph& graph) { return OldestAmong(ParseUnread(graph)); }

std::string ExportNodeDef(const Node& node) {
  headrace::GraphDef proto;
  NodeExporter exporter(proto);
  ImportedOf(node) != nullptr ? exporter.WriteAsImported(node) : exporter.Write(node);
  headrace::NodeDef& def = *proto.mutable_node(0);
  for (const AttrRecord& attr : OpOf(node) != nullptr ? OpOf(node)->attrs : std::vector<AttrRecord>()) {
    if (attr.has_default && !def.attr().contains(attr.name))
      AttrToProto(attr.example, (*def.mutable_attr())[attr.name]);
  }
  return def.SerializeAsString();
}

absl::StatusOr<std::string> ExportGraphDef(const Graph& graph, GraphFormat format) {
  const auto lock = GraphEditor::LockToRead(graph);
  const std::vector<const Node*> nodes = graph.nodes();
  headrace::GraphDef proto;
  const std::vector<Form> forms = ChooseForms(nodes, ExportUnread(graph, proto));
  Exporter exporter(proto);
  for (const Node* node : nodes) {
    if (forms[IdOf(*node)] == Form::kAsImported) exporter.WriteAsImported(*node);
    if (forms[IdOf(*node)] == Form::kAsItIs) exporter.Write(*node);
  }
  return Serialize(proto, format);
}

absl::Status WriteGraph(const Graph& graph, const std::string& path, GraphFormat format) {
  HR_ASSIGN_OR_RETURN(const std::string bytes, ExportGraphDef(graph, format));
  return WriteFile(path, bytes);
}

}  // namespace hr
