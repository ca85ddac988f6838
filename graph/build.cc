#include "graph/build.h"

#include <algorithm>

#include "core/elements.h"
#include "graph/build_state.h"
#include "graph/editor.h"
#include "graph/op_record.h"
#include "graph/region.h"
#include "graph/sources.h"
#include "graph/variables.h"

namespace hr {
namespace {

BuildState StateFor(const Operands& inputs) {
  const BuildState* innermost = InnermostState();
  if (innermost != nullptr && innermost->rewrite != nullptr) return *innermost;
  for (const Operand& input : inputs) {
    if (input.value() != nullptr && input.value()->node != nullptr) return StateOf(input.value()->graph());
  }
  if (innermost == nullptr) internal::CheckFailed(__FILE__, __LINE__, "a node without Value inputs needs an hr::Scope");
  return *innermost;
}

Value FaultUnder(const BuildState& state, absl::Status error) {
  if (state.first_error != nullptr) state.first_error->Update(error);
  if (state.rewrite != nullptr) return state.rewrite->Constant(Tensor::Scalar(0.0F));
  return GraphEditor::AddFault(*state.graph, std::move(error))->output();
}

const Node* AddToGraph(const BuildState& state, NodeSpec spec) {
  spec.name = state.graph->UniqueName(state.prefix + (spec.name.empty() ? spec.op : spec.name));
  spec.device = state.device;
  if (spec.op != "Const") spec.control_inputs.insert(spec.control_inputs.end(), state.after.begin(), state.after.end());
  const absl::StatusOr<const Node*> node = state.graph->Add(std::move(spec));
  return node.ok() ? *node : FaultUnder(state, node.status()).node;
}

Values Add(const BuildState& state, NodeSpec spec) {
  if (state.rewrite != nullptr) {
    return state.rewrite->AddAll(std::move(spec.op), std::move(spec.inputs), std::move(spec.attrs));
  }
  const Node* node = AddToGraph(state, std::move(spec));
  constexpr int kAmple = 16;  // lets the caller run on to its end
  Values outputs(node->status().ok() ? node->num_outputs() : kAmple, node->output());
  for (int i = 0; i < node->num_outputs(); ++i) outputs[i].index = i;
  return outputs;
}

DType TypeOf(const Operand& operand) {
  if (operand.tensor() != nullptr) return operand.tensor()->dtype();
  return operand.value()->node != nullptr ? operand.value()->dtype() : kUnknownType;
}

DType TypeForNumbers(const OpRecord* op, const Operands& inputs, const Attrs& attrs, int input) {
  const bool whole = TypeOf(inputs[input]) == kInt64;
  const auto fits = [](int64_t number) { return number == static_cast<int32_t>(number); };
  const DType natural = !whole ? kFloat : std::ranges::all_of(ToInts(*inputs[input].tensor()), fits) ? kInt32 : kInt64;
  const ArgRecord* arg = op != nullptr ? op->FindInput(attrs, std::ssize(inputs), input) : nullptr;
  if (arg == nullptr || arg->type_list) return natural;
  if (arg->type_attr.empty()) return arg->dtype;
  if (const auto given = attrs.find(arg->type_attr); given != attrs.end()) {
    if (const DType* dtype = std::get_if<DType>(&given->second)) return *dtype;
  }
  bool fractions = false;
  for (int other = 0; other < inputs.size(); ++other) {
    if (op->FindInput(attrs, std::ssize(inputs), other)->type_attr != arg->type_attr) continue;
    if (!inputs[other].plain()) return TypeOf(inputs[other]);
    fractions |= TypeOf(inputs[other]) == kDouble;
  }
  return fractions || !op->FindAttr(arg->type_attr)->allowed.contains(natural) ? kFloat : natural;
}

NodeSpec SpecOf(const BuildState& state, std::string op, const Operands& inputs, Attrs attrs) {
  NodeSpec spec = {.op = std::move(op), .attrs = std::move(attrs)};
  for (const Operand& input : inputs) {
    if (input.value() != nullptr) {
      spec.inputs.push_back(*input.value());
      continue;
    }
    absl::StatusOr<Tensor> tensor = *input.tensor();
    if (input.plain()) {
      const DType dtype = TypeForNumbers(FindOp(spec.op), inputs, spec.attrs, std::ssize(spec.inputs));
      if (SizeOf(dtype) > 0) tensor = Convert(*tensor, dtype);
    }
    spec.inputs.push_back(tensor.ok() ? Add(state, ConstSpec(*std::move(tensor)))[0]
                                      : FaultUnder(state, Annotate(tensor.status(), spec.op)));
  }
  return spec;
}

}  // namespace

Values BuildAll(std::string op, const Operands& inputs, Attrs attrs) {
  const BuildState state = StateFor(inputs);
  return Add(state, SpecOf(state, std::move(op), inputs, std::move(attrs)));
}

Value Build(std::string op, const Operands& inputs, Attrs attrs) {
  const OpRecord* record = FindOp(op);

  const Values outputs = BuildAll(std::move(op), inputs, std::move(attrs));
  return outputs.empty() ? FaultUnder(StateFor(inputs), Invalid(record->name, " has no output")) : outputs[0];
}

const Node* BuildNode(std::string op, const Operands& inputs, Attrs attrs) {
  const BuildState state = StateFor(inputs);
  HR_CHECK(state.rewrite == nullptr);
  return AddToGraph(state, SpecOf(state, std::move(op), inputs, std::move(attrs)));
}

Value Constant(Tensor value) { return Add(StateFor({}), ConstSpec(std::move(value)))[0]; }

Value Fault(absl::Status error) { return FaultUnder(StateFor({}), std::move(error)); }

Value FaultIn(Graph& graph, absl::Status error) { return FaultUnder(StateOf(graph), std::move(error)); }

Value Named(std::string name, Value value) {
  return Add(StateFor({value}), {.op = "Identity", .inputs = {value}, .name = std::move(name)})[0];
}

const Node* Group(Graph& graph, std::vector<const Node*> nodes, std::string name) {
  return AddToGraph(StateOf(graph), {.op = "NoOp", .name = std::move(name), .control_inputs = std::move(nodes)});
}

Value Graph::Constant(Tensor value) { return hr::Add(StateOf(*this), ConstSpec(std::move(value)))[0]; }

Value Graph::Placeholder(std::string name, DType dtype, Shape shape) {
  NodeSpec spec = PlaceholderSpec(dtype, std::move(shape));
  spec.name = std::move(name);
  return hr::Add(StateOf(*this), std::move(spec))[0];
}

Value operator-(Value x) { return Build("Neg", {x}); }
Value operator+(const Operand& x, const Operand& y) { return Build("AddV2", {x, y}); }
Value operator-(const Operand& x, const Operand& y) { return Build("Sub", {x, y}); }
Value operator*(const Operand& x, const Operand& y) { return Build("Mul", {x, y}); }
Value operator/(const Operand& x, const Operand& y) {
  return Build(kIntegers.contains(TypeOf(x.plain() ? y : x)) ? "Div" : "RealDiv", {x, y});
}
Value operator<(const Operand& x, const Operand& y) { return Build("Less", {x, y}); }
Value operator<=(const Operand& x, const Operand& y) { return Build("LessEqual", {x, y}); }
Value operator>(const Operand& x, const Operand& y) { return Build("Greater", {x, y}); }
Value operator>=(const Operand& x, const Operand& y) { return Build("GreaterEqual", {x, y}); }

Value ShapeOf(Value x) {
  const BuildState state = StateFor({x});
  const UseState here(state);
  const Node* variable = x.dtype() == kResource ? FindVariable(x) : nullptr;
  const Shape& shape = variable != nullptr ? variable->attr<Shape>("shape") : x.shape();
  const bool small = std::ranges::all_of(shape.sizes(), [](int64_t size) { return size >> 31 == 0; });
  if (shape.known() && small) return Constant(FromInts(kInt32, {shape.rank()}, shape.sizes()));
  if (variable != nullptr) return Build("VariableShape", {x});
  if (state.graph == nullptr || Encloses(RegionOf(*x.node), state.region)) return Build("Shape", {x});
  const UseState beside(Within(*state.graph, RegionOf(*x.node)));
  return Build("Shape", {x});
}

Value ZerosLike(Value x) {
  if (x.dtype() == kVariant || x.dtype() == kString) return Build("ZerosLike", {x});
  const Node* variable = x.dtype() == kResource ? FindVariable(x) : nullptr;
  return Build("Fill", {ShapeOf(x), 0}, {{"T", variable != nullptr ? variable->attr<DType>("dtype") : x.dtype()}});
}

}  // namespace hr
