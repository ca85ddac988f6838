#include "graph/raise.h"

#include "graph/imported.h"
#include "graph/old_flow.h"
#include "graph/op_record.h"
#include "graph/sketch.h"
#include "graph/stages.h"
#include "graph/variables.h"

namespace hr {
namespace {

// A region of the raised graph, and what holds whenever it runs.
struct Place {
  Region* region = nullptr;
  Guard known;

  Place Side(const Node& flow, int side, std::optional<Literal> literal = {}) const {
    Place inner = {&FlowOf(flow)->regions[side], known};
    if (literal) inner.known.Add(*literal);
    return inner;
  }
};

class Raiser {
 public:
  Raiser(const Demand& demand, absl::Span<const Node* const> targets)
      : demand_(demand), frames_(demand), guards_(demand, frames_), awaited_(targets.begin(), targets.end()) {
    for (const Node* node : demand.nodes()) {
      if (!ArgIndex(*node)) by_region_[RegionOf(*node)].push_back(node);
      awaited_.insert(node->control_inputs().begin(), node->control_inputs().end());
      if (const Flow* flow = FlowOf(*node)) {
        for (const Region& region : flow->regions) awaited_.insert(region.effects.begin(), region.effects.end());
      }
    }
  }

  absl::StatusOr<Raised> Run(absl::Span<const Value> fetches, absl::Span<const Node* const> targets) && {
    const Place top;
    HR_RETURN_IF_ERROR(EmitRegion(nullptr, top));
    Raised raised;
    for (const Value fetch : fetches) {
      HR_ASSIGN_OR_RETURN(raised.fetches.emplace_back(), Result(fetch, top));
    }
    HR_ASSIGN_OR_RETURN(raised.targets, Effects(targets, top));
    raised.parts = std::move(sketch_).Finish();
    return raised;
  }

 private:
  absl::Status CheckOutside(const Node& node) const {
    HR_REQUIRE(!frames_.IsInLoop(node), "Cannot use '", node.name(), "' outside the loop that it is in. Use an Exit.");
    return absl::OkStatus();
  }

  absl::StatusOr<Value> Result(Value value, const Place& at) {
    if (!demand_.IsFed(value)) HR_RETURN_IF_ERROR(CheckOutside(*value.node));
    return Alive(value, at);
  }

  absl::StatusOr<Nodes> Effects(absl::Span<const Node* const> nodes, const Place& at) const {
    for (const Node* node : nodes) HR_RETURN_IF_ERROR(CheckOutside(*node));
    return Controls(nodes, at);
  }

  // What stands for a value that is alive here. Its way through other branches may have hidden its rank.
  Value Read(Value value, const Place& at) {
    if (demand_.IsFed(value)) return value;
    const Value copy = values_.at(value);
    if (value.index >= value.node->num_outputs() || copy.shape().has_rank() || !value.shape().has_rank()) return copy;
    return sketch_.Identity(*value.node, at.region, copy, InfoOf(value)).output();
  }

  // The same for a value that must be alive, and may not be.
  Value Alive(Value value, const Place& at) {
    const Guard guard = guards_.Of(value);
    if (guard.Contradicts(at.known)) {
      return sketch_.Failure(*value.node, at.region, value.dtype(),
                             absl::StrCat("'", value.name(), "' has no value, since its branch was not taken"));
    }
    const std::optional<Literal> open = guard.FirstOpen(at.known);
    if (!open) return Read(value, at);
    Node& branch = Branch(*value.node, *open | 1, at);
    for (int side = 0; side < 2; ++side) {
      const Place inner = at.Side(branch, side, (*open | 1) ^ side);
      inner.region->results = {Alive(value, inner)};
    }
    GraphEditor::Outputs(branch).push_back({value.dtype(), value.shape()});
    return branch.output();
  }

  // A node of another side or of a loop's header has run already if it runs at all.
  Nodes Controls(absl::Span<const Node* const> nodes, const Place& at) const {
    Nodes controls;
    for (const Node* node : nodes) {
      const auto copy = nodes_.find(node);
      if (copy != nodes_.end() && Encloses(RegionOf(*copy->second), at.region)) controls.push_back(copy->second);
    }
    return controls;
  }

  Node& Branch(const Node& origin, Literal test, const Place& at) {
    Node& branch = sketch_.Flow(origin, at.region, /*repeats=*/false);
    GraphEditor::Spec(branch).inputs = {Read(guards_.Predicate(test), at)};
    return branch;
  }

  // Makes `copy` stand for the node, and wait for what that waits for.
  void Adopt(const Node& node, Node& copy, const Place& at) {
    std::ranges::copy(Controls(node.control_inputs(), at), std::back_inserter(GraphEditor::Spec(copy).control_inputs));
    nodes_[&node] = &copy;
    // Both ports of a Switch are the one value: the guards of its readers tell them apart.
    for (int i = 0; i < node.num_outputs(); ++i) values_[node.output(i)] = copy.output(i < copy.num_outputs() ? i : 0);
  }

  absl::Status EmitRegion(const Region* region, const Place& at) {
    HR_ASSIGN_OR_RETURN(const Nodes items, frames_.Add(by_region_[region]));
    for (const Node* item : items) HR_RETURN_IF_ERROR(guards_.Add(*item));
    return Emit(items, at, /*lists_effects=*/false);
  }

  absl::Status Emit(Nodes items, const Place& at, bool lists_effects = true) {
    std::erase_if(items, [&](const Node* item) { return guards_.Of(*item).Contradicts(at.known); });
    HR_ASSIGN_OR_RETURN(const std::vector<Stage> stages, CutIntoStages(items, at.known, frames_, guards_));
    for (const Stage& stage : stages) {
      constexpr size_t kMostParts = 1 << 22;
      HR_REQUIRE(sketch_.size() < kMostParts && at.known.literals.size() < kDeepestGuard, Label(*stage.items[0]),
                 " is among branches that are too tangled to run");
      HR_RETURN_IF_ERROR(stage.test ? EmitBranch(stage.items, *stage.test, at) : EmitItem(*stage.items[0], at));
    }
    for (const Node* node : lists_effects ? WithAllExits(items) : Nodes()) {
      if (awaited_.contains(node)) at.region->effects.push_back(nodes_.at(node));
    }
    return absl::OkStatus();
  }

  Nodes WithAllExits(const Nodes& items) const {
    Nodes nodes = items;
    for (const Node* item : items) {
      if (const OldLoop* loop = frames_.LoopBehind(*item))
        nodes.insert(nodes.end(), loop->exits.begin() + 1, loop->exits.end());
    }
    return nodes;
  }

  // Every output of the items becomes a result. Pruning drops those that nobody reads.
  absl::Status EmitBranch(const Nodes& items, Literal test, const Place& at) {
    Node& branch = Branch(*items.back(), test, at);
    const Nodes nodes = WithAllExits(items);
    Values outputs;
    for (const Node* node : nodes) {
      const int count = node->num_outputs() + (OldOpOf(*node) == OldOp::kMerge ? 1 : 0);
      for (int i = 0; i < count; ++i) outputs.push_back(node->output(i));
    }
    const auto type_of = [](Value value) { return value.index < value.node->num_outputs() ? value.dtype() : kBool; };
    for (int side = 0; side < 2; ++side) {
      const Place inner = at.Side(branch, side, test ^ side);
      HR_RETURN_IF_ERROR(Emit(items, inner));
      absl::flat_hash_map<DType, Value> absent;
      for (const Value output : outputs) {
        const bool runs = !guards_.Of(*output.node).Contradicts(inner.known);
        Value& result = runs ? values_.at(output) : absent[type_of(output)];
        if (result.node == nullptr) result = sketch_.Absent(*output.node, inner.region, type_of(output));
        inner.region->results.push_back(result);
      }
    }
    for (const Value output : outputs) {
      const bool sure = output.index < output.node->num_outputs() && !guards_.Of(output).FirstOpen(at.known);
      GraphEditor::Outputs(branch).push_back({type_of(output), sure ? output.shape() : Shape::Unknown()});
      values_[output] = branch.output(branch.num_outputs() - 1);
      // A constant or a variable is simply declared again.
      const Node* source = output.node->op_name() == "Const"        ? output.node
                           : OldOpOf(*output.node) == OldOp::kMerge ? nullptr
                                                                    : FindVariable(output);
      if (source == nullptr || demand_.IsFed(source->output())) continue;
      Node& again = sketch_.Copy(*source, at.region);
      GraphEditor::Spec(again).control_inputs = {&branch};
      values_[output] = again.output();
    }
    for (const Node* node : nodes) nodes_[node] = &branch;
    return absl::OkStatus();
  }

  absl::Status EmitItem(const Node& item, const Place& at) {
    if (const OldLoop* loop = frames_.LoopBehind(item)) return EmitLoop(*loop, at);
    if (FlowOf(item) != nullptr) return EmitFlow(item, at);
    const OldOp op = OldOpOf(item);
    if (op == OldOp::kMerge) {
      EmitMerge(item, at);
    } else if (op == OldOp::kControlTrigger) {
      Adopt(item, sketch_.Add(item, at.region, {"NoOp"}), at);
    } else if (op != OldOp::kNone) {
      Node& copy = sketch_.Identity(item, at.region, Read(item.inputs()[0], at), InfoOf(item.output()));
      // An If tests the predicate's original, and the copies on the way may wait for something.
      if (op == OldOp::kSwitch && !IsLoopSwitch(item)) {
        const Value predicate = Read(item.inputs()[1], at);
        GraphEditor::Spec(copy).control_inputs = {&sketch_.Identity(item, at.region, predicate, {kBool})};
      }
      Adopt(item, copy, at);
    } else {
      Node& copy = sketch_.Copy(item, at.region);
      Values& inputs = GraphEditor::Spec(copy).inputs;
      for (int i = 0; i < inputs.size() && !IsCall(item); ++i) inputs[i] = Read(item.inputs()[i], at);
      for (const int i : IsCall(item) ? demand_.Outputs(item) : std::vector<int>())
        inputs[i] = Read(item.inputs()[i], at);
      Adopt(item, copy, at);
    }
    return absl::OkStatus();
  }

  void EmitMerge(const Node& merge, const Place& at) {
    const std::optional<int> taken = TakenInput(merge, at.known, guards_);
    const DType dtype = merge.output().dtype();
    const Value input = taken ? Read(merge.inputs()[*taken], at) : sketch_.Absent(merge, at.region, dtype);
    Adopt(merge, sketch_.Identity(merge, at.region, input, taken ? InfoOf(merge.output()) : TensorInfo{dtype}), at);
    values_[merge.output(1)] = sketch_.Constant(merge, at.region, Tensor::Scalar(taken.value_or(-1)));
    values_[merge.output(kIsAlive)] = sketch_.Constant(merge, at.region, Tensor::Scalar(taken.has_value()));
  }

  absl::Status EmitLoop(const OldLoop& loop, const Place& at) {
    Node& node = sketch_.Flow(*loop.condition, at.region, /*repeats=*/true);
    for (const Node* enter : loop.enters) GraphEditor::Spec(node).control_inputs.push_back(nodes_.at(enter));
    for (const Node* variable : loop.variables) {
      GraphEditor::Spec(node).inputs.push_back(Read(FirstValue(*variable), at));
      GraphEditor::Outputs(node).push_back(InfoOf(variable->output()));
      awaited_.insert(NextValue(*variable).node);  // even one that nobody reads may have effects
    }
    for (int side = 0; side < 2; ++side) {
      const Place inner = at.Side(node, side);
      for (int i = 0; const Node* variable : loop.variables) {
        Node& arg = sketch_.Add(*variable, inner.region, ArgSpec(i++, variable->output().dtype(), Shape::Unknown()));
        GraphEditor::Outputs(arg).push_back(InfoOf(variable->output()));
        inner.region->args.push_back(values_[variable->output()] = arg.output());
      }
      const Nodes& items = side == 0 ? loop.header : loop.body;
      for (const Node* item : items) HR_RETURN_IF_ERROR(guards_.Add(*item));
      HR_RETURN_IF_ERROR(Emit(items, inner));
      if (side == 0) inner.region->results = {Alive(loop.condition->output(), inner)};
      for (const Node* variable : side == 1 ? loop.variables : Nodes()) {
        inner.region->results.push_back(Alive(NextValue(*variable), inner));
      }
    }
    for (const Node* exit : loop.exits) {
      const auto place = std::ranges::find(loop.variables, VariableBehind(*exit)) - loop.variables.begin();
      Adopt(*exit, sketch_.Identity(*exit, at.region, node.output(static_cast<int>(place)), InfoOf(exit->output())),
            at);
    }
    return absl::OkStatus();
  }

  // A While or an If of the user's, which may have old control flow inside it.
  absl::Status EmitFlow(const Node& item, const Place& at) {
    const Flow& old = *FlowOf(item);
    Node& node = sketch_.Flow(item, at.region, old.repeats);
    const std::vector<int> needed = demand_.Outputs(item);
    FlowOf(node)->lists_effects = old.lists_effects || !awaited_.contains(&item);
    FlowOf(node)->declared = old.declared;
    GraphEditor::Outputs(node) = GraphEditor::Outputs(item);
    Values& inputs = GraphEditor::Spec(node).inputs;
    inputs.resize(old.repeats ? item.num_outputs() : 1);
    for (const int i : old.repeats ? needed : std::vector{0}) inputs[i] = Read(item.inputs()[i], at);
    for (int side = 0; side < 2; ++side) {
      const Region& from = old.regions[side];
      const Place inner = at.Side(node, side);
      Region& to = *inner.region;
      to.args.resize(from.args.size());
      to.results.resize(from.results.size());
      for (const int i : old.repeats ? needed : std::vector<int>()) {
        to.args[i] = values_[from.args[i]] = sketch_.Copy(*from.args[i].node, &to).output();
      }
      HR_RETURN_IF_ERROR(EmitRegion(&from, inner));
      for (const int i : old.repeats&& side == 0 ? std::vector{0} : needed) {
        HR_ASSIGN_OR_RETURN(to.results[i], Result(from.results[i], inner));
      }
      HR_ASSIGN_OR_RETURN(to.effects, Effects(from.effects, inner));
    }
    Adopt(item, node, at);
    return absl::OkStatus();
  }

  const Demand& demand_;
  Frames frames_;
  Guards guards_;
  Sketch sketch_;
  absl::flat_hash_set<const Node*> awaited_;
  absl::flat_hash_map<const Region*, Nodes> by_region_;
  // What stands for the user's values and nodes in the place that is being written.
  absl::flat_hash_map<Value, Value> values_;
  absl::flat_hash_map<const Node*, const Node*> nodes_;
};

}  // namespace

absl::StatusOr<Raised> Raise(const Demand& demand, absl::Span<const Value> fetches,
                             absl::Span<const Node* const> targets) {
  return Raiser(demand, targets).Run(fetches, targets);
}

}  // namespace hr
