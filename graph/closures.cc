#include "graph/closures.h"

#include <algorithm>
#include <limits>

#include "absl/strings/ascii.h"
#include "google/protobuf/util/message_differencer.h"
#include "graph/build_state.h"
#include "graph/exporter.h"
#include "graph/extend.h"
#include "graph/import_job.h"
#include "graph/op_record.h"
#include "graph/walk.h"

namespace hr {
namespace {

using headrace::FunctionDef;
using headrace::GraphDef;
using headrace::NodeDef;

constexpr const char* kFunctionKind = "a function";

// Visits each string of a node that may name a function.
void ForEachName(NodeDef& def, absl::FunctionRef<void(std::string&)> visit) {
  visit(*def.mutable_op());
  for (auto& [name, attr] : *def.mutable_attr()) {
    if (attr.has_func()) visit(*attr.mutable_func()->mutable_name());
    for (int i = 0; i < attr.list().func_size(); ++i) visit(*attr.mutable_list()->mutable_func(i)->mutable_name());
  }
}

absl::StatusOr<Tensor> Pack(const GraphDef& proto) {
  const size_t size = proto.ByteSizeLong();
  HR_REQUIRE(size <= std::numeric_limits<int>::max(),
             "it has more than 2 GiB of constants. Feed them to the initializer of an iterator.");
  HR_ASSIGN_OR_RETURN(Tensor bytes, Tensor::Allocate(kUint8, {static_cast<int64_t>(size)}));
  proto.SerializeWithCachedSizesToArray(bytes.data<uint8_t>());
  return bytes;
}

// Writes nodes as the body of a function.
class BodyWriter final : public Exporter {
 public:
  BodyWriter(GraphDef& proto, const Values& args) : Exporter(proto), proto_(proto), args_(args) {}

  absl::StatusOr<Closure> Run(const std::string& scope, const std::vector<const Node*>& nodes, const Values& results) {
    for (const Node* node : nodes) {
      if (!ArgIndex(*node)) Write(*node);
    }
    std::string name = "headrace_" + scope;
    std::ranges::replace_if(name, [](char letter) { return !absl::ascii_isalnum(letter); }, '_');
    auto& functions = *proto_.mutable_library()->mutable_function();
    while (std::ranges::count(functions, name, [](const FunctionDef& other) { return other.signature().name(); }) > 0)
      name += '_';

    FunctionDef& function = *functions.Add();
    function.mutable_node_def()->Swap(proto_.mutable_node());
    for (NodeDef& def : *function.mutable_node_def()) {
      def.clear_device();
      def.mutable_attr()->erase("_class");
    }
    headrace::OpDef& signature = *function.mutable_signature();
    signature.set_name(name);
    signature.set_is_stateful(true);
    const auto declare = [](headrace::OpDef::ArgDef& arg, const std::string& as, Value value) {
      arg.set_name(as);
      arg.set_type(static_cast<headrace::DataType>(value.dtype()));
    };
    for (const Value arg : args_) declare(*signature.add_input_arg(), SpellInGraph(arg), arg);
    for (const Value result : results) {
      const std::string output = absl::StrCat("result_", signature.output_arg_size());
      declare(*signature.add_output_arg(), output, result);
      (*function.mutable_ret())[output] = SpellInGraph(result);
    }
    functions.SwapElements(0, functions.size() - 1);
    proto_.mutable_versions()->set_producer(kProducer);

    headrace::AttrValue attr;
    attr.mutable_func()->set_name(name);
    HR_ASSIGN_OR_RETURN(Tensor library, Pack(proto_));
    return Closure{internal::OpaqueAttr{kFunctionKind, attr.SerializeAsString()}, std::move(library)};
  }

 private:
  static constexpr int kProducer = 134;  // TensorFlow 1.15

  bool KeepsLines() const override { return true; }

  std::string SpellInGraph(Value value) const override {
    const auto arg = std::ranges::find(args_, value);
    return arg != args_.end() ? absl::StrCat("argument_", arg - args_.begin())
                              : NameOf(*value.node) + SpellInFunction(value);
  }

  GraphDef& proto_;
  const Values& args_;
};

// Shapes may depend on it, so the function gets a copy.
bool IsWorthCopying(Value capture) {
  constexpr int64_t kMostElements = 1024;
  const Node& node = *capture.node;
  return node.op_name() == "Const" && node.control_inputs().empty() && capture.shape().num_elements() <= kMostElements;
}

// Copies a function of a file, and then those that it uses.
class Collector {
 public:
  explicit Collector(const Library& library) : library_(library) {}

  absl::Status Add(const std::string& name, GraphDef& to) {
    constexpr size_t kDeepest = 100;
    const auto found = library_.find(name);
    HR_REQUIRE(found != library_.end(), "function '", name, "' is not in the graph's library");
    HR_REQUIRE(std::ranges::count(path_, name) == 0 && path_.size() < kDeepest, "function '", name,
               "' is recursive, or nested too deeply");
    if (!seen_.insert(name).second) return absl::OkStatus();
    path_.push_back(name);
    absl::Status status;
    for (NodeDef& def : *(*to.mutable_library()->add_function() = *found->second).mutable_node_def()) {
      ForEachName(def, [&](const std::string& used) {
        if (status.ok() && (library_.contains(used) || &used != &def.op())) status = Add(used, to);
      });
    }
    path_.pop_back();
    return status;
  }

 private:
  const Library& library_;
  std::vector<std::string> path_;
  absl::flat_hash_set<std::string> seen_;
};

void Rename(GraphDef& own, headrace::AttrValue& attr, const absl::flat_hash_set<std::string>& taken) {
  absl::flat_hash_map<std::string, std::string> renamed;
  absl::flat_hash_set<std::string> given;
  for (const FunctionDef& function : own.library().function()) {
    std::string name = function.signature().name();
    while (taken.contains(name) || !given.insert(name).second) name += "_1";
    renamed[function.signature().name()] = name;
  }
  const auto rename = [&](std::string& name) {
    if (const auto found = renamed.find(name); found != renamed.end()) name = found->second;
  };
  rename(*attr.mutable_func()->mutable_name());
  for (FunctionDef& function : *own.mutable_library()->mutable_function()) {
    rename(*function.mutable_signature()->mutable_name());
    for (NodeDef& def : *function.mutable_node_def()) ForEachName(def, rename);
  }
}

}  // namespace

std::function<void(Op&)> KeepsFunction(std::string role) {
  return [role = std::move(role)](Op& op) {
    OpRecord::Of(op).attrs.push_back({role, internal::OpaqueAttr{kFunctionKind}});
    op.Required<Tensor>(LibraryAttr(role));
  };
}

absl::StatusOr<Closure> Enclose(Graph& graph, const std::string& name, absl::Span<const TensorInfo> args,
                                absl::FunctionRef<Values(const Values&)> body) {
  const auto region = std::make_shared<Region>(CurrentRegion(graph));
  GraphEditor::Keep(graph, region);
  for (const TensorInfo& arg : args) {
    NodeSpec spec = ArgSpec(static_cast<int>(region->args.size()), arg.dtype, arg.shape);
    spec.name = graph.UniqueName(name + "/argument");
    const Node* node = GraphEditor::AddInternal(graph, std::move(spec), region.get());
    HR_RETURN_IF_ERROR(node->status());
    region->args.push_back(node->output());
  }
  const UseState inside(Within(graph, region.get()));
  for (const Value result : body(region->args)) {
    HR_RETURN_IF_ERROR(GraphEditor::CheckMember(graph, result, name));
    HR_ASSIGN_OR_RETURN(region->results.emplace_back(), Reach(result, region.get()));
  }

  const auto lock = GraphEditor::LockToRead(graph);
  RegionContents contents = ContentsOf(*region);
  Values all = region->args;
  for (const Value capture : contents.captures) {
    IsWorthCopying(capture) ? contents.nodes.push_back(capture.node) : all.push_back(capture);
  }
  GraphDef proto;
  HR_ASSIGN_OR_RETURN(Closure closure, BodyWriter(proto, all).Run(name, contents.nodes, region->results));
  closure.captures.assign(all.begin() + std::ssize(args), all.end());
  return closure;
}

absl::StatusOr<Closure> EncloseWhole(Value result, const std::string& name) {
  const auto lock = GraphEditor::LockToRead(result.graph());
  const std::vector<const Node*> nodes =
      PostOrder({result.node}, [](const Node& node, std::vector<const Node*>& before) {
        before = node.control_inputs();
        for (const Value input : node.inputs()) before.push_back(input.node);
      });
  for (const Node* node : nodes) {
    HR_RETURN_IF_ERROR(node->status());
    const OpRecord& op = *OpOf(*node);
    const bool is_handle = node->inputs().empty() && node->num_outputs() > 0 && node->output().dtype() == kResource;
    HR_REQUIRE(!op.must_be_fed && !op.declares_variable && !is_handle && !ArgIndex(*node), "it depends on ",
               Label(*node));
  }
  GraphDef proto;
  return BodyWriter(proto, {}).Run(name, nodes, {result});
}

absl::Status AttachLibraries(ImportJob& job, NodeSpec& spec) {
  // Each node has a copy, so a damaged file could otherwise take all the memory there is.
  constexpr int64_t kBytesPerNode = 4096, kMostNodes = 1 << 20;
  const OpRecord* op = FindOp(spec.op);
  for (size_t i = 0; op != nullptr && i < op->attrs.size(); ++i) {
    if (!op->attrs[i].name.starts_with(kLibraryAttrPrefix)) continue;
    spec.attrs.erase(op->attrs[i].name);
    const std::string role = op->attrs[i].name.substr(kLibraryAttrPrefix.size());
    const auto given = spec.attrs.find(role);
    const auto* opaque = given != spec.attrs.end() ? std::get_if<internal::OpaqueAttr>(&given->second) : nullptr;
    headrace::AttrValue attr;
    HR_REQUIRE(opaque != nullptr && attr.ParseFromString(opaque->serialized) && attr.has_func(), "attr '", role,
               "' must name a function");
    HR_REQUIRE(job.inlined < kMostNodes, "function '", attr.func().name(), "' is used too often");
    GraphDef own;
    HR_RETURN_IF_ERROR(Collector(job.functions).Add(attr.func().name(), own));
    job.constants.PutBack(own);
    own.mutable_versions()->set_producer(job.producer);
    HR_ASSIGN_OR_RETURN(const Tensor library, Pack(own));
    job.inlined += library.num_bytes() / kBytesPerNode;
    spec.attrs[op->attrs[i].name] = library;
  }
  return absl::OkStatus();
}

bool LacksLibrary(const Node& node) {
  const auto is_lacking = [&](const AttrRecord& attr) {
    return attr.name.starts_with(kLibraryAttrPrefix) && node.FindAttr(attr.name) == nullptr;
  };
  return !node.status().ok() && OpOf(node) != nullptr && std::ranges::any_of(OpOf(node)->attrs, is_lacking);
}

void DetachLibraries(const Node& node, NodeDef& def, GraphDef& proto, absl::flat_hash_set<std::string>& names,
                     bool keeps_lines) {
  for (const auto& [name, attr] : AttrsOf(node)) {
    const Tensor* bytes = name.starts_with(kLibraryAttrPrefix) ? std::get_if<Tensor>(&attr) : nullptr;
    GraphDef own;
    if (bytes == nullptr || bytes->dtype() != kUint8 ||
        !own.ParseFromArray(bytes->raw(), static_cast<int>(bytes->num_bytes()))) {
      continue;
    }
    for (FunctionDef& function : *own.mutable_library()->mutable_function()) {
      for (int i = 0; !keeps_lines && i < function.node_def_size(); ++i)
        function.mutable_node_def(i)->mutable_attr()->erase(kLineAttr);
    }
    const auto clashes = [&](const FunctionDef& function) {
      const auto same = [&](const FunctionDef& other) {
        return other.signature().name() == function.signature().name() &&
               google::protobuf::util::MessageDifferencer::Equals(other, function);
      };
      return names.contains(function.signature().name()) && std::ranges::none_of(proto.library().function(), same);
    };
    if (std::ranges::any_of(own.library().function(), clashes))
      Rename(own, (*def.mutable_attr())[name.substr(kLibraryAttrPrefix.size())], names);
    for (FunctionDef& function : *own.mutable_library()->mutable_function()) {
      if (names.insert(function.signature().name()).second)
        *proto.mutable_library()->add_function() = std::move(function);
    }
  }
}

}  // namespace hr
