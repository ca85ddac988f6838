#include "graph/extend.h"

#include <algorithm>

#include "graph/build_state.h"
#include "graph/editor.h"

namespace hr {
namespace {

// The caller holds the graph's lock for edits.
Value AppendOutput(const Node& node) {
  Node& changed = GraphEditor::Published(node);
  const TensorInfo info = OutputInfo(*FlowOf(node), node.num_outputs());
  Attrs& attrs = GraphEditor::Spec(changed).attrs;
  std::get<std::vector<DType>>(attrs["Tout"]).push_back(info.dtype);
  std::get<std::vector<Shape>>(attrs["output_shapes"]).push_back(info.shape);
  GraphEditor::Outputs(changed).push_back(info);
  return node.output(node.num_outputs() - 1);
}

void ListInputTypes(NodeSpec& spec) {
  const bool repeats = spec.op.ends_with("While");
  std::vector<DType> dtypes;
  for (const Value input : absl::MakeSpan(spec.inputs).subspan(repeats ? 0 : 1)) dtypes.push_back(input.dtype());
  spec.attrs[repeats ? "T" : "Tin"] = std::move(dtypes);
}

// The If that a node is directly in, if that is finished.
const Node* BranchAround(const Node& node) {
  const Node* owner = RegionOf(node)->owner;
  return owner != nullptr && !FlowOf(*owner)->repeats ? owner : nullptr;
}

// Adds a result to the If around `node`, and returns it as a node of its own. The functions build each side's.
absl::StatusOr<Value> Lift(const Node& node, absl::FunctionRef<Value()> taken, absl::FunctionRef<Value()> otherwise) {
  const Node& branch = *BranchAround(node);
  Graph& graph = branch.inputs()[0].graph();
  std::array<Value, 2> results;
  for (int side = 0; Region& region : FlowOf(branch)->regions) {
    const UseState inside(Within(graph, &region));
    results[side++] = &region == RegionOf(node) ? taken() : otherwise();
  }
  const UseState beside(Within(graph, RegionOf(branch)));
  const Value lifted = Build("Identity", {AppendResult(branch, results)});
  HR_RETURN_IF_ERROR(lifted.status());
  ListCaptures(branch);
  return lifted;
}

Value After(const Node* node, Value value) {
  const Scope scope(value.graph(), {.after = {node}});
  return Build("Identity", {value});
}

}  // namespace

absl::StatusOr<Value> Reach(Value value, Region* region) {
  const Region* home = RegionOf(*value.node);
  if (Encloses(home, region)) return value;
  for (Region* mirror = region; mirror != nullptr; mirror = mirror->parent) {
    if (mirror->mirrors != home) continue;
    const Value recalled = mirror->recall(value);
    HR_RETURN_IF_ERROR(recalled.status());
    return Reach(recalled, mirror);  // it may be an output of a forward node that is itself in a loop
  }
  HR_REQUIRE(
      BranchAround(*value.node) != nullptr, "'", value.name(),
      "' was made inside a loop or a branch, and cannot be used here. Return it from there, and use the result.");
  const auto refuse = [&] {
    const std::string message = absl::StrCat("'", value.name(), "' has no value, since its branch was not taken");
    return After(BuildNode("Assert", {Tensor::Scalar(false), Tensor::Scalar(message)}), Filler(value.dtype()));
  };
  HR_ASSIGN_OR_RETURN(const Value lifted, Lift(*value.node, [&] { return value; }, refuse));
  HR_RETURN_IF_ERROR(value.graph().SetShape(lifted, value.shape()));
  return Reach(lifted, region);
}

absl::StatusOr<const Node*> Reach(const Node& node, Region* region) {
  if (Encloses(RegionOf(node), region)) return &node;
  HR_REQUIRE(BranchAround(node) != nullptr, "it cannot wait for '", node.name(),
             "', which was made inside a loop or a branch");
  const auto token = [] { return Constant(Tensor::Scalar(true)); };
  HR_ASSIGN_OR_RETURN(const Value lifted, Lift(node, [&] { return After(&node, token()); }, token));
  return Reach(*lifted.node, region);
}

Value AppendVariable(const Node& loop, Value initial, absl::FunctionRef<Value(Value)> step) {
  if (!initial.status().ok()) return initial;
  Graph& graph = initial.graph();
  Flow& flow = *FlowOf(loop);
  const UseState inside(Within(graph, &flow.body()));
  // Whoever reads the loop meanwhile looks only at as many args as it has outputs.
  auto lock = GraphEditor::LockToEdit(graph);
  const Value arg = AddArgs(graph, flow, initial.dtype(), initial.shape());
  lock.unlock();
  const Value next = step(arg);
  lock.lock();
  flow.body().results.push_back(next.status().ok() ? next : arg);
  NodeSpec& spec = GraphEditor::Spec(GraphEditor::Published(loop));
  spec.inputs.insert(spec.inputs.begin() + loop.num_outputs(), initial);
  ListInputTypes(spec);
  const Value output = AppendOutput(loop);
  return next.status().ok() ? output : next;
}

Value AppendResult(const Node& branch, std::array<Value, 2> results) {
  for (const Value result : results) {
    if (!result.status().ok()) return result;
  }
  const auto lock = GraphEditor::LockToEdit(results[0].graph());
  for (int side = 0; side < 2; ++side) FlowOf(branch)->regions[side].results.push_back(results[side]);
  return AppendOutput(branch);
}

void ListCaptures(const Node& node) {
  const Flow& flow = *FlowOf(node);
  const auto lock = GraphEditor::LockToEdit(node.inputs()[0].graph());
  NodeSpec& spec = GraphEditor::Spec(GraphEditor::Published(node));
  const int own = flow.repeats ? node.num_outputs() : 1;
  for (const Region& region : flow.regions) {
    const RegionContents contents = ContentsOf(region);
    for (const Value capture : contents.captures) {
      if (std::find(spec.inputs.begin() + own, spec.inputs.end(), capture) != spec.inputs.end()) continue;
      spec.inputs.push_back(capture);
    }
    for (const Node* control : contents.controls) {
      if (std::ranges::count(spec.control_inputs, control) == 0) spec.control_inputs.push_back(control);
    }
  }
  ListInputTypes(spec);
}

Operand Spelled(const Shape& shape) { return shape.has_rank() ? Operand(shape.sizes()) : Operand(-1); }

Value EmptyList(DType dtype, const Shape& shape) {
  return Build("EmptyTensorList", {Spelled(shape), -1}, {{"element_dtype", dtype}});
}

Value Filler(DType dtype) {
  if (dtype == kVariant) return EmptyList(kFloat, Shape::Unknown());
  absl::StatusOr<Tensor> empty = Tensor::Allocate(dtype, {0});
  return empty.ok() ? Constant(*std::move(empty)) : Fault(empty.status());
}

}  // namespace hr
