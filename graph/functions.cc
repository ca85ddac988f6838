#include "graph/functions.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "graph/editor.h"
#include "graph/op_record.h"
#include "graph/tensor_name.h"

namespace hr {
namespace {

using headrace::NodeDef;

int64_t SizeIn(const NodeDef& def, const ArgRecord& arg) {
  if (!arg.is_list()) return 1;
  const auto attr = def.attr().find(arg.type_list ? arg.type_attr : arg.count_attr);
  if (attr == def.attr().end()) return 0;
  return arg.type_list ? attr->second.list().type_size() : std::clamp<int64_t>(attr->second.i(), 0, 1 << 20);
}

// An op may be a function of the library. The outputs of an unknown one cannot be told apart, but it never runs.
int64_t PlaceInFunction(const Library& library, const std::string& op, std::string_view output) {
  const auto function = library.find(op);
  if (function == library.end()) return 0;
  const auto& outputs = function->second->signature().output_arg();
  return std::ranges::find_if(outputs, [&](const auto& arg) { return arg.name() == output; }) - outputs.begin();
}

absl::StatusOr<std::string> Respell(const Library& library,
                                    const absl::flat_hash_map<std::string_view, const NodeDef*>& nodes,
                                    const std::string& input) {
  const std::vector<std::string_view> parts = absl::StrSplit(input, ':');
  if (parts.size() == 1) return input;  // an argument, or a control input
  int index = 0;
  const auto def = nodes.find(parts[0]);
  HR_REQUIRE(def != nodes.end() && parts.size() == 3 && absl::SimpleAtoi(parts[2], &index) && index >= 0, "'", input,
             "' is not in the function");
  const OpRecord* op = FindOp(def->second->op());
  if (op == nullptr) return absl::StrCat(parts[0], ":", index + PlaceInFunction(library, def->second->op(), parts[1]));
  int64_t place = index;
  for (const ArgRecord& arg : op->outputs) {
    if (arg.name == parts[1]) return absl::StrCat(parts[0], ":", place);
    place += SizeIn(*def->second, arg);
  }
  return Invalid("'", input, "' is not in the function: ", op->name, " has no such output");
}

}  // namespace

absl::StatusOr<FunctionGraph> ReadFunction(const Library& library, const headrace::FunctionDef& function) {
  absl::flat_hash_map<std::string_view, const NodeDef*> nodes;
  for (const NodeDef& def : function.node_def()) nodes[def.name()] = &def;
  FunctionGraph body = {.name = function.signature().name()};
  *body.graph.mutable_node() = function.node_def();
  for (NodeDef& def : *body.graph.mutable_node()) {
    for (std::string& input : *def.mutable_input()) {
      HR_ASSIGN_OR_RETURN(input, Respell(library, nodes, input));
    }
  }
  for (const auto& arg : function.signature().input_arg()) body.args.push_back(arg.name());
  for (const auto& arg : function.signature().output_arg()) {
    const auto result = function.ret().find(arg.name());
    HR_REQUIRE(result != function.ret().end(), "result '", arg.name(), "' is not given");
    body.result_types.push_back(static_cast<DType>(arg.type()));
    HR_ASSIGN_OR_RETURN(body.results.emplace_back(), Respell(library, nodes, result->second));
  }
  for (const auto& [output, node] : function.control_ret()) {
    HR_REQUIRE(nodes.contains(node), "its control output '", node, "' is not in the function");
    body.effects.push_back(node);
  }
  std::ranges::sort(body.effects);  // a map has no order
  return body;
}

bool FunctionGraph::PassesThrough(size_t i) const {
  std::string_view name = ParseTensorName(results[i]).node;
  for (int hops = 0; hops < 8 && name != args[i]; ++hops) {
    const auto def = std::ranges::find_if(graph.node(), [&](const NodeDef& node) { return node.name() == name; });
    if (def == graph.node().end() || def->op() != "Identity" || def->input_size() != 1) return false;
    name = ParseTensorName(def->input(0)).node;
  }
  return name == args[i];
}

std::string SpellOutput(Value value) {
  const Node& node = *value.node;
  int64_t index = value.index;
  for (const ArgRecord& arg :
       OpOf(node) != nullptr ? absl::MakeConstSpan(OpOf(node)->outputs) : absl::Span<const ArgRecord>()) {
    const auto* dtypes = arg.type_list ? std::get_if<std::vector<DType>>(node.FindAttr(arg.type_attr)) : nullptr;
    const int64_t* count = std::get_if<int64_t>(node.FindAttr(arg.count_attr));
    const int64_t size = dtypes != nullptr ? std::ssize(*dtypes) : count != nullptr ? *count : 1;
    if (index < size) return absl::StrCat(":", arg.name, ":", index);
    index -= size;
  }
  return absl::StrCat(":output:", index);
}

}  // namespace hr
