#include <limits>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "core/io/file.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "google/protobuf/text_format.h"
#include "graph/attr_proto.h"
#include "graph/editor.h"
#include "graph/export.h"
#include "graph/functions.h"
#include "graph/graph_def.h"
#include "graph/op_record.h"
#include "graph/region.h"

namespace hr {
namespace {

constexpr int kProducer = 134;  // that of TensorFlow 1.15

using headrace::NodeDef;
using Spelling = absl::FunctionRef<std::string(Value)>;

std::string SpellInGraph(Value value) { return value.index == 0 ? value.node->name() : value.name(); }

void ExportNode(const Node& node, const Values& inputs, Spelling spell, NodeDef& def) {
  HR_CHECK(def.ParseFromString(GraphEditor::UnreadFields(node)));
  def.set_name(node.name());
  def.set_op(node.op_name());
  def.set_device(node.device());
  for (const Value input : inputs) def.add_input(spell(input));
  for (const Node* input : node.control_inputs()) {
    // One from outside a function is a control input of the While or If too.
    if (RegionOf(*input) == RegionOf(node) && !ArgIndex(*input)) def.add_input("^" + input->name());
  }
  for (const auto& [name, attr] : AttrsOf(node)) {
    if (!std::holds_alternative<internal::Attachment>(attr)) AttrToProto(attr, (*def.mutable_attr())[name]);
  }
  if (OpOf(node) != nullptr && OpOf(node)->must_be_fed && node.status().ok() &&
      node.output().shape() != node.attr<Shape>("shape")) {
    AttrToProto(node.output().shape(), (*def.mutable_attr())["shape"]);
  }
}

// A function holds its own copy of a small constant, since TensorFlow's shape inference needs to see it there.
bool IsCopied(Value capture) {
  const TensorInfo& info = InfoOf(capture);
  return capture.node->op_name() == "Const" && capture.node->control_inputs().empty() && info.has_value() &&
         info.value.num_bytes() <= 4096;
}

// Writes nodes, and the functions of those that are loops or branches.
class Exporter {
 public:
  explicit Exporter(headrace::GraphDef& proto) : proto_(proto) {
    for (const auto& function : proto.library().function()) functions_.insert(function.signature().name());
  }

  void Write(const Node& node, Spelling spell, NodeDef& def) {
    const Flow* flow = FlowOf(node);
    if (flow == nullptr) return ExportNode(node, node.inputs(), spell, def);
    const absl::Span<const Value> all = node.inputs();
    const size_t own = flow->repeats ? node.num_outputs() : 1;
    Values captures, inputs(all.begin(), all.begin() + own);
    std::ranges::copy_if(all.subspan(own), std::back_inserter(captures), std::not_fn(IsCopied));
    inputs.insert(inputs.end(), captures.begin(), captures.end());
    ExportNode(node, inputs, spell, def);

    auto& attrs = *def.mutable_attr();
    attrs.erase("_output_shapes");
    std::vector<DType> dtypes;
    for (const Value input : flow->repeats ? inputs : captures) dtypes.push_back(input.dtype());
    AttrToProto(dtypes, attrs[flow->repeats ? "T" : "Tin"] = {});
    if (flow->repeats) {
      std::vector<Shape> shapes = node.attr<std::vector<Shape>>("output_shapes");
      for (const Value capture : captures) shapes.push_back(capture.shape());
      AttrToProto(shapes, attrs["output_shapes"] = {});
      attrs.erase("Tout");
    } else {
      AttrToProto(kBool, attrs["Tcond"]);
    }
    for (int side = 0; side < 2; ++side) {
      const char* role = (flow->repeats ? kLoopFunctions : kBranchFunctions)[side];
      const std::string name = WriteFunction(node, flow->regions[side], captures, role);
      attrs[role].mutable_func()->set_name(name);
    }
  }

 private:
  std::string UnusedName(const Node& node, std::string_view role) {
    std::string stem = absl::StrCat(kOwnFunctions, node.name(), "_", role);
    std::ranges::replace_if(stem, [](char letter) { return !absl::ascii_isalnum(letter); }, '_');
    std::string name = stem;
    for (int suffix = 1; !functions_.insert(name).second; ++suffix) name = absl::StrCat(stem, "_", suffix);
    return name;
  }

  static void Declare(headrace::OpDef::ArgDef& arg, const std::string& name, DType dtype) {
    arg.set_name(name);
    arg.set_type(static_cast<headrace::DataType>(dtype));
  }

  std::string WriteFunction(const Node& node, const Region& region, const Values& captures, std::string_view role) {
    headrace::FunctionDef function;
    headrace::OpDef& signature = *function.mutable_signature();
    signature.set_name(UnusedName(node, role));
    signature.set_is_stateful(true);
    const bool repeats = FlowOf(node)->repeats;
    Values args(region.args.begin(), region.args.begin() + (repeats ? node.num_outputs() : 0)),
        results = region.results;
    args.insert(args.end(), captures.begin(), captures.end());
    if (repeats && &region == &FlowOf(node)->body()) results.insert(results.end(), captures.begin(), captures.end());

    absl::flat_hash_map<Value, std::string> names;
    for (const Value arg : args) {
      names[arg] = absl::StrCat("argument_", signature.input_arg_size());
      Declare(*signature.add_input_arg(), names[arg], arg.dtype());
    }
    const auto spell = [&](Value value) {
      const auto [name, is_new] = names.try_emplace(value, SpellInFunction(value));
      if (is_new && RegionOf(*value.node) != &region)
        ExportNode(*value.node, {}, SpellInGraph, *function.add_node_def());
      return name->second;
    };
    for (const Node* inner : ContentsOf(region).nodes) {
      if (ArgIndex(*inner)) continue;
      NodeDef def;
      Write(*inner, spell, def);
      *function.add_node_def() = std::move(def);
    }
    for (const Value result : results) {
      const std::string name = absl::StrCat("result_", signature.output_arg_size());
      Declare(*signature.add_output_arg(), name, result.dtype());
      (*function.mutable_ret())[name] = spell(result);
    }
    return (*proto_.mutable_library()->add_function() = std::move(function)).signature().name();
  }

  headrace::GraphDef& proto_;
  absl::flat_hash_set<std::string> functions_;
};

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
  ExportNode(node, node.inputs(), SpellInGraph, def);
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
  Exporter exporter(proto);
  for (const Node* node : graph.nodes()) {
    if (RegionOf(*node) == nullptr) exporter.Write(*node, SpellInGraph, *proto.add_node());
  }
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
