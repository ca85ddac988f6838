// Adding nodes: the registry, single ops, control flow and gradients.
#include <array>

#include "absl/strings/strip.h"
#include "graph/backprop.h"
#include "graph/build_state.h"
#include "graph/closures.h"
#include "graph/control_flow.h"
#include "graph/editor.h"
#include "graph/op_record.h"
#include "graph/recompute.h"
#include "graph/region.h"
#include "python/binding/arrays.h"
#include "python/binding/handles.h"
#include "python/binding/source.h"

namespace hr::python {
namespace {

// The alternatives of Attr that Python can give, in order, under TensorFlow's names.
constexpr std::array<std::string_view, 12> kKinds = {"int",         "float",        "bool",       "string",
                                                     "type",        "shape",        "tensor",     "list(int)",
                                                     "list(float)", "list(string)", "list(type)", "list(shape)"};

DType ToDType(int number) { return static_cast<DType>(number); }

Attr ToAttr(std::string_view kind, nb::handle value) {
  if (kind == "int") return nb::cast<int64_t>(value);
  if (kind == "float") return nb::cast<float>(value);
  if (kind == "bool") return nb::cast<bool>(value);
  if (kind == "string") return ToString(value);
  if (kind == "type") return ToDType(nb::cast<int>(value));
  if (kind == "shape") return ToShape(nb::cast<Sizes>(value));
  if (kind == "tensor") return Unwrap(BorrowArray(value).Clone());
  if (kind == "list(float)") return nb::cast<std::vector<float>>(value);
  if (kind == "list(string)") return Map(nb::cast<std::vector<nb::handle>>(value), ToString);
  if (kind == "list(type)") return Map(nb::cast<std::vector<int>>(value), ToDType);
  if (kind == "list(shape)") return Map(nb::cast<std::vector<Sizes>>(value), ToShape);
  const auto ints = nb::cast<std::vector<int64_t>>(value);
  return Ints(ints.begin(), ints.end());
}

nb::tuple DescribeArg(const ArgRecord& arg) {
  return nb::make_tuple(arg.name, static_cast<int>(arg.dtype), arg.type_attr, arg.count_attr, arg.type_list,
                        arg.is_ref);
}

nb::tuple DescribeAttr(const AttrRecord& attr) {
  std::vector<int> allowed;
  for (int dtype = 0; dtype <= kUint64; ++dtype) {
    if (attr.allowed.contains(ToDType(dtype))) allowed.push_back(dtype);
  }
  const DType* fallback = std::get_if<DType>(&attr.example);
  const size_t kind = attr.example.index();
  return nb::make_tuple(attr.name, kind < kKinds.size() ? kKinds[kind] : "func", attr.has_default,
                        fallback != nullptr ? static_cast<int>(*fallback) : 0, allowed);
}

nb::object DescribeOp(std::string_view name) {
  const OpRecord* op = name.starts_with('_') ? nullptr : FindOp(name);
  if (op == nullptr) return nb::none();
  return nb::make_tuple(Map(op->inputs, DescribeArg), Map(op->outputs, DescribeArg), Map(op->attrs, DescribeAttr));
}

// In a file, loops and branches are functions, and TensorFlow refuses a node outside that names a node in one.
void DropColocationWithNested(const Graph& graph, Attrs& attrs) {
  const auto attr = attrs.find("_class");
  auto* groups = attr != attrs.end() ? std::get_if<std::vector<std::string>>(&attr->second) : nullptr;
  if (groups == nullptr) return;
  std::erase_if(*groups, [&](std::string_view group) {
    const Node* node = GraphEditor::Lookup(graph, absl::StripPrefix(group, "loc:@"));
    return node != nullptr && RegionOf(*node) != nullptr;
  });
  if (groups->empty()) attrs.erase(attr);
}

NodeHandle AddNode(Graph& graph, std::string op, const std::vector<Output>& inputs, const nb::dict& attrs,
                   std::string name, std::string device, const std::vector<NodeHandle>& after) {
  NodeSpec spec = {std::move(op), Map(inputs, ToValue), {}, std::move(name), std::move(device), Map(after, ToNode)};
  for (const auto [key, typed] : attrs) {
    const auto attr = nb::cast<std::string>(key);
    const auto kind = nb::cast<std::string_view>(typed[0]);
    const Closure* closure = kind == "func" ? nb::cast<const Closure*>(typed[1]) : nullptr;
    spec.attrs[attr] = closure != nullptr ? closure->function : ToAttr(kind, typed[1]);
    if (closure != nullptr) spec.attrs[LibraryAttr(attr)] = closure->library;
  }
  // A node without inputs may be moved out of the region.
  if (CurrentRegion(graph) == nullptr || spec.inputs.empty()) DropColocationWithNested(graph, spec.attrs);
  return {Unwrap(graph.Add(std::move(spec)))};
}

void Enter(Graph& graph, std::string prefix, std::string device, const std::vector<NodeHandle>& after, bool top_level) {
  BuildState state = StateOf(graph);
  state.prefix = std::move(prefix);
  state.device = std::move(device);
  state.after = Map(after, ToNode);
  if (top_level) state.region = nullptr;
  PushState(std::move(state));
}

Values Call(const nb::callable& fn, const Values& args) {
  return Map(nb::cast<std::vector<Output>>(fn(Map(args, ToOutput))), ToValue);
}

std::vector<Output> Checked(const Values& values) {
  for (const Value value : values) Check(value.status());
  return Map(values, ToOutput);
}

std::vector<Output> BuildIf(const Output& condition, const nb::callable& if_true, const nb::callable& if_false) {
  return Checked(If(ToValue(condition), [&] { return Call(if_true, {}); }, [&] { return Call(if_false, {}); }));
}

std::vector<Output> BuildWhile(const nb::callable& condition, const nb::callable& body,
                               const std::vector<Output>& initial, const std::vector<Sizes>& invariants) {
  return Checked(While([&](const Values& args) { return Call(condition, args).at(0); },
                       [&](const Values& args) { return Call(body, args); }, Map(initial, ToValue),
                       {.invariants = Map(invariants, ToShape)}));
}

using GradLists = std::vector<std::vector<Output>>;

// `custom` takes a node, and gives None or a function from the gradients of its outputs to those of its inputs.
GradLists BuildGradients(const std::vector<Output>& ys, const std::vector<Output>& xs, const GradLists& seeds,
                         const std::vector<Output>& stop, const nb::callable& custom, bool recompute, bool colocate) {
  GradientOptions options = {.seeds = Map(seeds, ToGrad), .stop = Map(stop, ToValue), .name = ""};
  options.custom = [&](const Node& node) -> GradientFunction {
    const auto* type = std::get_if<std::string>(node.FindAttr("_gradient_op_type"));
    const nb::object fn = custom(NodeHandle{&node}, type != nullptr ? *type : node.op_name());
    if (fn.is_none()) return nullptr;
    return [fn](const GradContext& g) {
      GradLists dys(g.node().num_outputs());
      for (int i = 0; i < dys.size(); ++i) dys[i] = FromGrad(g.grad(i));
      return Map(nb::cast<GradLists>(fn(dys)), ToGrad);
    };
  };
  const Activations activations = recompute ? Activations::kRecompute : Activations::kKeep;
  const GradientDevices devices = colocate ? GradientDevices::kOfForwardNodes : GradientDevices::kOfScope;
  return Map(Unwrap(Gradients(Map(ys, ToValue), Map(xs, ToValue), options, activations, devices)), FromGrad);
}

const Binding kBuilding([](nb::module_& module) {
  module.def("op_names", [] { return Map(AllOps(), [](const OpRecord* op) { return op->name; }); });
  module.def("describe_op", DescribeOp);
  module.def("add_node", AddNode, kAddsNodes);
  module.def("enter", Enter);
  module.def("leave", PopState);
  module.def("cond", BuildIf, kAddsNodes);
  module.def("while_loop", BuildWhile, kAddsNodes);
  module.def("gradients", BuildGradients, kAddsNodes);
});

}  // namespace
}  // namespace hr::python
