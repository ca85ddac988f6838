// The While and If ops, and how they are put together.
#include "graph/control_flow.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "graph/build.h"
#include "graph/build_state.h"
#include "graph/editor.h"
#include "graph/extend.h"
#include "graph/op_record.h"
#include "graph/region.h"

namespace hr {
namespace {

Op FlowOp(std::string_view name, std::string_view signature) {
  return Op(name, signature).Required<internal::Attachment>("flow").Stateful().With(ListsOutputShapes);
}

const RegisteredOp kFlows[] = {
    FlowOp("While", "input: T... -> output: Tout..."),
    FlowOp("StatelessWhile", "input: T... -> output: Tout..."),
    FlowOp("If", "cond: bool, input: Tin... -> output: Tout..."),
    FlowOp("StatelessIf", "cond: bool, input: Tin... -> output: Tout..."),
};

const RegisteredOp kArg = Op("_Arg", "-> output: T")
                              .Required<int64_t>("index")
                              .Required<Shape>("shape")
                              .Stateful()
                              .With(TakesHandles)
                              .ShapeRule([](ShapeContext& c) { return c.attr<Shape>("shape"); });

absl::Status CheckCondition(Value condition) {
  HR_REQUIRE(condition.dtype() == kBool && Dim(condition.shape().num_elements()).CouldBe(1),
             "the condition must be one bool, but '", condition.name(), "' is ", condition.dtype(), condition.shape());
  return absl::OkStatus();
}

absl::Status CheckLoop(Flow& flow, const Values& initial) {
  const Region& body = flow.body();
  HR_RETURN_IF_ERROR(CheckCondition(flow.condition().results[0]));
  HR_REQUIRE(body.results.size() == initial.size(), "the loop has ", initial.size(), " variables, but its body gives ",
             body.results.size());
  for (size_t i = 0; i < initial.size(); ++i) {
    const Value arg = body.args[i], next = body.results[i];
    HR_REQUIRE(initial[i].shape().CouldBe(Invariant(arg)), "'", initial[i].name(), "' has shape ", initial[i].shape(),
               ", which does not suit its shape invariant ", Invariant(arg));
    HR_REQUIRE(next.dtype() == arg.dtype(), "'", initial[i].name(), "' enters the loop as ", arg.dtype(), ", but is ",
               next.dtype(), " after one iteration");
    HR_REQUIRE(next.shape().CouldBe(Invariant(arg)), "'", initial[i].name(), "' enters the loop with shape ",
               Invariant(arg), ", but has shape ", next.shape(),
               " after one iteration. To let it vary, give shape invariants.");
  }
  return absl::OkStatus();
}

absl::Status CheckBranch(const Flow& flow, Value condition) {
  const Values &first = flow.regions[0].results, &second = flow.regions[1].results;
  HR_RETURN_IF_ERROR(CheckCondition(condition));
  HR_REQUIRE(first.size() == second.size(), "one branch gives ", first.size(), " tensors, and the other ",
             second.size());
  for (size_t i = 0; i < first.size(); ++i) {
    HR_REQUIRE(first[i].dtype() == second[i].dtype(), "the branches give different types: '", first[i].name(), "' is ",
               first[i].dtype(), ", and '", second[i].name(), "' is ", second[i].dtype());
  }
  return absl::OkStatus();
}

// Compiling and running recurse into each level, on the caller's stack.
absl::Status CheckRoomForALevel(Graph& graph) {
  constexpr int kDeepest = 2000;
  int depth = 1;
  for (const Region* region = CurrentRegion(graph); region != nullptr; region = region->parent) ++depth;
  HR_REQUIRE(depth <= kDeepest, "loops and branches are nested more than ", kDeepest, " levels deep");
  return absl::OkStatus();
}

}  // namespace

NodeSpec ArgSpec(int index, DType dtype, const Shape& invariant) {
  return {.op = "_Arg", .attrs = {{"T", dtype}, {"index", int64_t{index}}, {"shape", invariant}}};
}

Value AddArgs(Graph& graph, Flow& flow, DType dtype, const Shape& shape) {
  const std::string prefix = StateOf(graph).prefix;
  for (Region& region : flow.regions) {
    NodeSpec spec = ArgSpec(static_cast<int>(region.args.size()), dtype, shape);
    spec.name = graph.UniqueName(prefix + "variable");
    region.args.push_back(GraphEditor::AddInternal(graph, spec, &region)->output());
  }
  return flow.body().args.back();
}

TensorInfo OutputInfo(Flow& flow, int i) {
  const Value value = flow.repeats ? flow.body().args[i] : flow.regions[0].results[i];
  if (!flow.repeats) return {value.dtype(), Either(value.shape(), flow.regions[1].results[i].shape())};
  Shape shape = Invariant(value);
  // A variable may grow along a named axis, which then keeps its name only if the body does.
  for (int axis = 0; shape.has_names() && axis < shape.rank(); ++axis) {
    if (shape.dim(axis).named() && !flow.body().results[i].shape().dim(axis).named()) shape.Set(axis, Dim());
  }
  return {value.dtype(), shape};
}

absl::Status CompleteFlow(const std::shared_ptr<Flow>& flow, NodeSpec& spec) {
  HR_RETURN_IF_ERROR(flow->repeats ? CheckLoop(*flow, spec.inputs) : CheckBranch(*flow, spec.inputs[0]));
  absl::flat_hash_set<Value> captured;
  for (const Region& region : flow->regions) {
    const RegionContents contents = ContentsOf(region);
    std::ranges::copy_if(contents.captures, std::back_inserter(spec.inputs),
                         [&](Value value) { return captured.insert(value).second; });
    spec.control_inputs.insert(spec.control_inputs.end(), contents.controls.begin(), contents.controls.end());
  }
  flow->declared = static_cast<int>(flow->regions[1].results.size());
  std::vector<DType> dtypes;
  std::vector<Shape> shapes;
  for (int i = 0; i < flow->declared; ++i) {
    const TensorInfo info = OutputInfo(*flow, i);
    dtypes.push_back(info.dtype);
    shapes.push_back(info.shape);
  }
  spec.attrs = {{"Tout", dtypes}, {"output_shapes", shapes}, {"flow", internal::Attachment{flow}}};
  return absl::OkStatus();
}

FlowBuilder::FlowBuilder(Graph& graph, bool repeats) : graph_(graph), flow_(std::make_shared<Flow>()) {
  GraphEditor::Keep(graph, flow_);  // its nodes stay in the graph even if it is never finished
  flow_->repeats = repeats;
  for (Region& region : flow_->regions) region.parent = CurrentRegion(graph);
}

Value FlowBuilder::AddVariable(Value initial, const Shape& invariant) {
  initial_.push_back(initial);
  return AddArgs(graph_, *flow_, initial.status().ok() ? initial.dtype() : kFloat, invariant);
}

Values FlowBuilder::Finish(const std::string& name, Values inputs) {
  const absl::StatusOr<const Node*> node = Close(name, std::move(inputs));
  Values outputs(std::max({initial_.size(), flow_->regions[0].results.size(), size_t{1}}));
  if (!node.ok()) {
    std::ranges::fill(outputs, FaultIn(graph_, node.status()));
    return outputs;
  }
  outputs.resize((*node)->num_outputs());
  for (int i = 0; i < outputs.size(); ++i) outputs[i] = (*node)->output(i);
  return outputs;
}

absl::StatusOr<const Node*> FlowBuilder::Close(const std::string& name, Values inputs) {
  const BuildState state = StateOf(graph_);
  NodeSpec spec = {.op = flow_->repeats ? "While" : "If",
                   .inputs = flow_->repeats ? initial_ : std::move(inputs),
                   .name = graph_.UniqueName(state.prefix + name),
                   .device = state.device,
                   .control_inputs = state.after};
  const std::string label = absl::StrCat(spec.op, " '", spec.name, "'");
  for (const Value input : spec.inputs) HR_RETURN_IF_ERROR(GraphEditor::CheckMember(graph_, input, label));
  for (Region& region : flow_->regions) {
    for (Value& result : region.results) {
      HR_RETURN_IF_ERROR(GraphEditor::CheckMember(graph_, result, label));
      HR_ASSIGN_OR_RETURN(result, Reach(result, &region));
    }
  }
  HR_RETURN_IF_ERROR(Annotate(CompleteFlow(flow_, spec), label));
  HR_ASSIGN_OR_RETURN(const Node* node, graph_.Add(std::move(spec)));
  const auto lock = GraphEditor::LockToEdit(graph_);
  for (Region& region : flow_->regions) region.owner = node;
  return node;
}

Values If(Value condition, absl::FunctionRef<Values()> if_true, absl::FunctionRef<Values()> if_false,
          const std::string& name) {
  if (absl::Status room = CheckRoomForALevel(condition.graph()); !room.ok())
    return {FaultIn(condition.graph(), std::move(room))};
  FlowBuilder builder(condition.graph(), /*repeats=*/false);
  for (int side = 0; side < 2; ++side) {
    Region& region = builder.flow().regions[side];
    const UseState inside(Within(condition.graph(), &region));
    region.results = side == 0 ? if_true() : if_false();
  }
  return builder.Finish(name, {condition});
}

Values While(absl::FunctionRef<Value(const Values&)> condition, absl::FunctionRef<Values(const Values&)> body,
             const Values& initial, const WhileOptions& options) {
  HR_CHECK(!initial.empty());
  Graph& graph = initial[0].graph();
  const std::vector<Shape>& invariants = options.invariants;
  if (!invariants.empty() && invariants.size() != initial.size()) {
    return Values(initial.size(), FaultIn(graph, Invalid("the loop has ", initial.size(), " variables, but ",
                                                         invariants.size(), " shape invariants")));
  }
  if (absl::Status room = CheckRoomForALevel(graph); !room.ok())
    return Values(initial.size(), FaultIn(graph, std::move(room)));
  FlowBuilder builder(graph, /*repeats=*/true);
  for (size_t i = 0; i < initial.size(); ++i) {
    builder.AddVariable(initial[i], invariants.empty() ? initial[i].shape() : invariants[i]);
  }
  for (Region& region : builder.flow().regions) {
    const UseState inside(Within(graph, &region));
    region.results = &region == &builder.flow().body() ? body(region.args) : Values{condition(region.args)};
  }
  return builder.Finish(options.name);
}

}  // namespace hr
