#include <limits>

#include "absl/container/flat_hash_set.h"
#include "core/io/file.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "google/protobuf/text_format.h"
#include "graph/attr_proto.h"
#include "graph/editor.h"
#include "graph/export.h"
#include "graph/graph_def.h"
#include "graph/op_record.h"

namespace hr {
namespace {

constexpr int kProducer = 134;  // that of TensorFlow 1.15

void ExportNode(const Node& node, headrace::NodeDef& def) {
  HR_CHECK(def.ParseFromString(GraphEditor::UnreadFields(node)));
  def.set_name(node.name());
  def.set_op(node.op_name());
  def.set_device(node.device());
  for (const Value input : node.inputs()) def.add_input(input.index == 0 ? input.node->name() : input.name());
  for (const Node* input : node.control_inputs()) def.add_input("^" + input->name());
  for (const auto& [name, attr] : AttrsOf(node)) AttrToProto(attr, (*def.mutable_attr())[name]);
}

// TensorFlow refuses an op that was retired before the producer version, so the oldest version stands for all.
void ExportUnread(const Graph& graph, headrace::GraphDef& proto) {
  std::optional<int> producer;
  absl::flat_hash_set<std::string> functions;
  for (const std::string& bytes : GraphEditor::Unread(graph)) {
    headrace::GraphDef part;
    HR_CHECK(part.ParseFromString(bytes));
    producer = std::min(part.versions().producer(), producer.value_or(std::numeric_limits<int>::max()));
    for (int i = part.library().function_size() - 1; i >= 0; --i) {
      const bool is_new = functions.insert(part.library().function(i).signature().name()).second;
      if (!is_new) part.mutable_library()->mutable_function()->DeleteSubrange(i, 1);
    }
    proto.MergeFrom(part);
  }
  proto.mutable_versions()->set_producer(producer.value_or(kProducer));
}

}  // namespace

std::string ExportNodeDef(const Node& node) {
  headrace::NodeDef def;
  ExportNode(node, def);
  for (const AttrRecord& attr : OpOf(node) != nullptr ? OpOf(node)->attrs : std::vector<AttrRecord>()) {
    if (attr.has_default && !def.attr().contains(attr.name))
      AttrToProto(attr.example, (*def.mutable_attr())[attr.name]);
  }
  return def.SerializeAsString();
}

absl::StatusOr<std::string> ExportGraphDef(const Graph& graph, GraphFormat format) {
  headrace::GraphDef proto;
  ExportUnread(graph, proto);
  const auto lock = GraphEditor::LockToRead(graph);
  for (const Node* node : graph.nodes()) ExportNode(*node, *proto.add_node());
  HR_REQUIRE(proto.ByteSizeLong() <= std::numeric_limits<int>::max(), "a GraphDef cannot be larger than 2 GiB");

  std::string bytes;
  {
    google::protobuf::io::StringOutputStream stream(&bytes);
    if (format == GraphFormat::kText) {
      google::protobuf::TextFormat::Printer printer;
      printer.SetHideUnknownFields(true);  // no parser could read them back
      HR_CHECK(printer.Print(proto, &stream));
    } else {
      google::protobuf::io::CodedOutputStream coded(&stream);
      coded.SetSerializationDeterministic(true);
      HR_CHECK(proto.SerializeToCodedStream(&coded));
    }
  }
  return bytes;
}

absl::Status WriteGraph(const Graph& graph, const std::string& path, GraphFormat format) {
  HR_ASSIGN_OR_RETURN(const std::string bytes, ExportGraphDef(graph, format));
  return WriteFile(path, bytes);
}

}  // namespace hr
