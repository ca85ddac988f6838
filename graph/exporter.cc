#include "graph/exporter.h"

#include <numeric>

#include "absl/strings/ascii.h"
#include "graph/attr_proto.h"
#include "graph/closures.h"
#include "graph/editor.h"
#include "graph/functions.h"
#include "graph/imported.h"
#include "graph/op_record.h"
#include "graph/region.h"

namespace hr {
namespace {

using headrace::NodeDef;

// A function holds its own copy of a small constant, since TensorFlow's shape inference needs to see it there.
bool IsSmallConstant(Value capture) {
  const TensorInfo& info = InfoOf(capture);
  return capture.node->op_name() == "Const" && capture.node->control_inputs().empty() && info.has_value() &&
         info.value.num_bytes() <= 4096;
}

Values Picked(const Values& values, const std::vector<int>& places) {
  Values picked;
  picked.reserve(places.size());
  for (const int place : places) picked.push_back(values[place]);
  return picked;
}

void Declare(headrace::OpDef::ArgDef& arg, const std::string& name, DType dtype) {
  arg.set_name(name);
  arg.set_type(static_cast<headrace::DataType>(dtype));
}

}  // namespace

Exporter::Exporter(headrace::GraphDef& proto) : proto_(proto) {
  for (const auto& function : proto.library().function()) functions_.insert(function.signature().name());
}

void Exporter::Write(const Node& node) {
  Write(node, [&](Value value) { return SpellInGraph(value); }, *proto_.mutable_node());
}

void Exporter::WriteAsImported(const Node& node) {
  NodeDef& def = *proto_.add_node() =
      Describe(node, ImportedOf(node)->spec, [&](Value value) { return SpellInGraph(value); });
  if (const Attr* refined = node.FindAttr("_output_shapes")) {
    AttrToProto(*refined, (*def.mutable_attr())["_output_shapes"] = {});
  }
}

std::string Exporter::SpellInGraph(Value value) const {
  const int index = Renumbered(value).index;
  return index == 0 ? NameOf(*value.node) : absl::StrCat(NameOf(*value.node), ":", index);
}

std::string Exporter::SpellInFunction(Value value) const { return SpellOutput(Renumbered(value)); }

std::vector<int> Exporter::Kept(const Node& node) const {
  std::vector<int> all(node.num_outputs());
  std::iota(all.begin(), all.end(), 0);
  return all;
}

Values Exporter::Captures(const Node& flow) const {
  return {flow.inputs().begin() + (FlowOf(flow)->repeats ? flow.num_outputs() : 1), flow.inputs().end()};
}

std::vector<const Node*> Exporter::Contents(const Region& region) const { return ContentsOf(region).nodes; }

Value Exporter::Renumbered(Value value) const {
  if (FlowOf(*value.node) == nullptr && !IsCall(*value.node)) return value;
  const std::vector<int> kept = Kept(*value.node);
  return {value.node, static_cast<int>(std::ranges::lower_bound(kept, value.index) - kept.begin())};
}

std::vector<DType> Exporter::TypesOf(const Values& values) const {
  std::vector<DType> dtypes;
  dtypes.reserve(values.size());
  for (const Value value : values) dtypes.push_back(TypeOf(value));
  return dtypes;
}

void Exporter::Write(const Node& node, Spelling spell, NodeDefs& defs) {
  if (FlowOf(node) != nullptr) {
    defs.Add(DescribeFlow(node, spell));
  } else if (IsCall(node)) {
    NodeSpec spec = {
        .op = "NoOp", .inputs = Picked(node.inputs(), Kept(node)), .control_inputs = node.control_inputs()};
    if (!spec.inputs.empty()) {
      spec.op = "IdentityN";
      spec.attrs = {{"T", TypesOf(spec.inputs)}};
    }
    defs.Add(Describe(node, spec, spell));
  } else {
    defs.Add(Describe(node, GraphEditor::Spec(node), spell));
    if (KeepsLines()) (*defs.rbegin()->mutable_attr())[kLineAttr].set_s(node.declared_at());
    DetachLibraries(node, *defs.rbegin(), proto_, functions_, KeepsLines());
    Edit(node, defs);
  }
}

NodeDef Exporter::Describe(const Node& node, const NodeSpec& spec, Spelling spell) const {
  NodeDef def;
  HR_CHECK(def.ParseFromString(GraphEditor::UnreadFields(node)));
  // The full types are those of the outputs that the node had in its file.
  if (ImportedOf(node) != nullptr && &spec != &ImportedOf(node)->spec) def.clear_experimental_type();
  def.set_name(NameOf(node));
  def.set_op(spec.op);
  def.set_device(node.device());
  for (const Value input : spec.inputs) def.add_input(spell(input));
  for (const Node* input : spec.control_inputs) {
    // One from outside a function is a control input of the While or If too.
    if (RegionOf(*input) == RegionOf(node) && !ArgIndex(*input) && IsWritten(*input))
      def.add_input("^" + NameOf(*input));
  }
  for (const auto& [name, attr] : spec.attrs) {
    if (!std::holds_alternative<internal::Attachment>(attr) && !name.starts_with(kLibraryAttrPrefix))
      AttrToProto(attr, (*def.mutable_attr())[name]);
  }
  if (OpOf(node) != nullptr && OpOf(node)->must_be_fed && node.status().ok() &&
      node.output().shape() != node.attr<Shape>("shape")) {
    AttrToProto(node.output().shape(), (*def.mutable_attr())["shape"]);
  }
  return def;
}

NodeDef Exporter::DescribeFlow(const Node& node, Spelling spell) {
  const Flow& flow = *FlowOf(node);
  const std::vector<int> kept = Kept(node);
  Values captures = Captures(node);
  std::erase_if(captures, [&](Value value) { return IsSmallConstant(value) && IsWritten(*value.node); });
  NodeSpec spec = {.op = node.op_name(), .control_inputs = node.control_inputs()};
  spec.inputs = flow.repeats ? Picked(node.inputs(), kept) : Values{node.inputs()[0]};
  spec.inputs.insert(spec.inputs.end(), captures.begin(), captures.end());

  std::vector<Shape> shapes;
  shapes.reserve(spec.inputs.size());
  for (const int i : kept) shapes.push_back(node.attr<std::vector<Shape>>("output_shapes")[i]);
  if (flow.repeats) {
    for (const Value capture : captures) shapes.push_back(ShapeOf(capture));
    spec.attrs = {{"T", TypesOf(spec.inputs)}};
  } else {
    spec.attrs = {
        {"Tcond", kBool}, {"Tin", TypesOf(captures)}, {"Tout", TypesOf(Picked(flow.regions[0].results, kept))}};
  }
  spec.attrs["output_shapes"] = std::move(shapes);

  NodeDef def = Describe(node, spec, spell);
  for (int side = 0; side < 2; ++side) {
    const char* role = (flow.repeats ? kLoopFunctions : kBranchFunctions)[side];
    const std::string name = NameFunction(node, role);
    WriteFunction(name, node, flow.regions[side], captures);
    (*def.mutable_attr())[role].mutable_func()->set_name(name);
  }
  return def;
}

std::string Exporter::NameFunction(const Node& node, std::string_view role) {
  std::string stem = absl::StrCat("headrace_", node.name(), "_", role);
  std::ranges::replace_if(stem, [](char letter) { return !absl::ascii_isalnum(letter); }, '_');
  std::string name = stem;
  for (int suffix = 1; !functions_.insert(name).second; ++suffix) name = absl::StrCat(stem, "_", suffix);
  return name;
}

void Exporter::WriteFunction(const std::string& name, const Node& node, const Region& region, const Values& captures) {
  headrace::FunctionDef function;
  headrace::OpDef& signature = *function.mutable_signature();
  signature.set_name(name);
  signature.set_is_stateful(true);

  Flow& flow = *FlowOf(node);
  const bool decides = flow.repeats && &region == &flow.condition();
  Values args = flow.repeats ? Picked(region.args, Kept(node)) : Values();
  Values results = decides ? region.results : Picked(region.results, Kept(node));
  args.insert(args.end(), captures.begin(), captures.end());
  if (flow.repeats && !decides) results.insert(results.end(), captures.begin(), captures.end());

  absl::flat_hash_map<Value, std::string> names;
  for (const Value arg : args) {
    names[arg] = absl::StrCat("argument_", signature.input_arg_size());
    Declare(*signature.add_input_arg(), names[arg], TypeOf(arg));
  }
  const auto spell = [&](Value value) {
    const auto [known, is_new] = names.try_emplace(value, NameOf(*value.node) + SpellInFunction(value));
    if (is_new && RegionOf(*value.node) != &region) {
      *function.add_node_def() = Describe(*value.node, GraphEditor::Spec(*value.node), [](Value) { return ""; });
    }
    return known->second;
  };
  for (const Node* inner : Contents(region)) {
    if (!ArgIndex(*inner)) Write(*inner, spell, *function.mutable_node_def());
  }
  for (const Value result : results) {
    const std::string output = absl::StrCat("result_", signature.output_arg_size());
    Declare(*signature.add_output_arg(), output, TypeOf(result));
    (*function.mutable_ret())[output] = spell(result);
  }
  for (const Node* effect : region.effects) {
    if (!IsWritten(*effect)) continue;
    const std::string output = absl::StrCat("effect_", signature.control_output_size());
    signature.add_control_output(output);
    (*function.mutable_control_ret())[output] = NameOf(*effect);
  }
  *proto_.mutable_library()->add_function() = std::move(function);
}

}  // namespace hr
