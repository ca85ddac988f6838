#include "graph/raise.h"

#include "graph/imported.h"
#include "graph/old_flow.h"
#include "graph/stages.h"
#include "graph/stand_ins.h"
#include "graph/variables.h"

namespace hr {
namespace {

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
    return stand_ins_.Alive(value, at);
  }

  absl::StatusOr<Nodes> Effects(absl::Span<const Node* const> nodes, const Place& at) const {
    for (const Node* node : nodes) HR_RETURN_IF_ERROR(CheckOutside(*node));
    return stand_ins_.Controls(nodes, at);
  }

  absl::Status EmitRegion(const Region* region, const Place& at) {
    HR_ASSIGN_OR_RETURN(const Nodes items, frames_.Add(by_region_[region]));
    for (const Node* item : items) HR_RETURN_IF_ERROR(guards_.Add(*item));
    return Emit(items, at, /*lists_effects=*/false);
  }

  absl::Status Emit(Nodes items, const Place& at, bool lists_effects = true) {
    std::erase_if(items, [&](const Node* item) { return guards_.Of(*item).Contradicts(at.known); });
    HR_ASSIGN_OR_RETURN(const std::vector<GuardedStage> stages, CutIntoStages(items, at.known, frames_, guards_));
    for (const GuardedStage& stage : stages) {
      // A Merge goes into both sides of an If, so a damaged graph could double the work at each level.
      HR_REQUIRE(
          sketch_.size() < 20'000 + demand_.nodes().size() * kDeepestGuard && at.known.literals.size() < kDeepestGuard,
          Label(*stage.items[0]), " is among branches that are too tangled to run");
      HR_RETURN_IF_ERROR(stage.test ? EmitBranch(stage.items, *stage.test, at) : EmitItem(*stage.items[0], at));
    }
    for (const Node* node : lists_effects ? WithAllExits(items) : Nodes()) {
      if (awaited_.contains(node)) at.region->effects.push_back(stand_ins_[*node]);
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
    Node& branch = stand_ins_.Branch(*items.back(), test, at);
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
        Value& result = runs ? stand_ins_[output] : absent[type_of(output)];
        if (result.node == nullptr) result = sketch_.Absent(*output.node, inner.region, type_of(output));
        inner.region->results.push_back(result);
      }
    }
    for (const Value output : outputs) {
      const bool sure = output.index < output.node->num_outputs() && !guards_.Of(output).FirstOpen(at.known);
      GraphEditor::Outputs(branch).push_back({type_of(output), sure ? output.shape() : Shape::Unknown()});
      stand_ins_[output] = branch.output(branch.num_outputs() - 1);
      // A constant or a variable is simply declared again.
      const Node* source = output.node->op_name() == "Const"        ? output.node
                           : OldOpOf(*output.node) == OldOp::kMerge ? nullptr
                                                                    : FindVariable(output);
      if (source == nullptr || demand_.IsFed(source->output())) continue;
      Node& again = sketch_.Copy(*source, at.region);
      GraphEditor::Spec(again).control_inputs = {&branch};
      stand_ins_[output] = again.output();
    }
    for (const Node* node : nodes) stand_ins_[*node] = &branch;
    return absl::OkStatus();
  }

  absl::Status EmitItem(const Node& item, const Place& at) {
    if (const OldLoop* loop = frames_.LoopBehind(item)) return EmitLoop(*loop, at);
    if (FlowOf(item) != nullptr) return EmitFlow(item, at);
    const OldOp op = OldOpOf(item);
    if (op == OldOp::kMerge) {
      EmitMerge(item, at);
    } else if (op == OldOp::kControlTrigger) {
      stand_ins_.Adopt(item, sketch_.Add(item, at.region, {"NoOp"}), at);
    } else if (op != OldOp::kNone) {
      Node& copy = sketch_.Identity(item, at.region, stand_ins_.Read(item.inputs()[0], at), InfoOf(item.output()));
      // An If tests the predicate's original, and the copies on the way may wait for something.
      if (op == OldOp::kSwitch && !IsLoopSwitch(item)) {
        const Value predicate = stand_ins_.Read(item.inputs()[1], at);
        GraphEditor::Spec(copy).control_inputs = {&sketch_.Identity(item, at.region, predicate, {kBool})};
      }
      stand_ins_.Adopt(item, copy, at);
    } else {
      Node& copy = sketch_.Copy(item, at.region);
      Values& inputs = GraphEditor::Spec(copy).inputs;
      for (int i = 0; i < inputs.size() && !IsCall(item); ++i) inputs[i] = stand_ins_.Read(item.inputs()[i], at);
      for (const int i : IsCall(item) ? demand_.Outputs(item) : std::vector<int>())
        inputs[i] = stand_ins_.Read(item.inputs()[i], at);
      stand_ins_.Adopt(item, copy, at);
    }
    return absl::OkStatus();
  }

  // Unless the input is settled here, each is tried in turn.
  void EmitMerge(const Node& merge, const Place& at) {
    const std::optional<int> taken = TakenInput(merge, at.known, guards_);
    const auto number = [&](int i, const Place& inner) {
      return sketch_.Constant(merge, inner.region, Tensor::Scalar(i));
    };
    Values found = {sketch_.Absent(merge, at.region, merge.output().dtype()), number(-1, at)};
    for (int i = taken.value_or(std::ssize(merge.inputs()) - 1); i >= taken.value_or(0); --i) {
      const Value input = merge.inputs()[i];
      const auto take = [&](const Place& inner) { return Values{stand_ins_.Read(input, inner), number(i, inner)}; };
      found = stand_ins_.IfAlive(input, at, take, [&](const Place&) { return found; }, Shape::Unknown());
    }
    stand_ins_.Adopt(
        merge,
        sketch_.Identity(merge, at.region, found[0], taken ? InfoOf(merge.output()) : TensorInfo{found[0].dtype()}),
        at);
    stand_ins_[merge.output(1)] = found[1];
    Node& alive = sketch_.Add(merge, at.region, {"GreaterEqual", {found[1], number(0, at)}});
    GraphEditor::Outputs(alive).push_back({kBool});
    stand_ins_[merge.output(kIsAlive)] = alive.output();
  }

  absl::Status EmitLoop(const OldLoop& loop, const Place& at) {
    Node& node = sketch_.Flow(*loop.condition, at.region, /*repeats=*/true);
    for (const Node* enter : loop.enters) GraphEditor::Spec(node).control_inputs.push_back(stand_ins_[*enter]);
    for (const Node* variable : loop.variables) {
      GraphEditor::Spec(node).inputs.push_back(stand_ins_.Read(FirstValue(*variable), at));
      GraphEditor::Outputs(node).push_back(InfoOf(variable->output()));
      awaited_.insert(NextValue(*variable).node);  // even one that nobody reads may have effects
    }
    for (const Node* carrier : loop.carriers) {
      stand_ins_[carrier->output()] = stand_ins_.Read(FirstValue(*carrier), at);
      awaited_.insert(NextValue(*carrier).node);
    }
    for (int side = 0; side < 2; ++side) {
      const Place inner = at.Side(node, side);
      for (int i = 0; const Node* variable : loop.variables) {
        Node& arg = sketch_.Add(*variable, inner.region, ArgSpec(i++, variable->output().dtype(), Shape::Unknown()));
        GraphEditor::Outputs(arg).push_back(InfoOf(variable->output()));
        inner.region->args.push_back(stand_ins_[variable->output()] = arg.output());
      }
      const Nodes& items = side == 0 ? loop.header : loop.body;
      for (const Node* item : items) HR_RETURN_IF_ERROR(guards_.Add(*item));
      HR_RETURN_IF_ERROR(Emit(items, inner));
      if (side == 0) inner.region->results = {stand_ins_.Alive(loop.condition->output(), inner)};
      for (const Node* variable : side == 1 ? loop.variables : Nodes()) {
        inner.region->results.push_back(stand_ins_.Alive(NextValue(*variable), inner));
      }
    }
    for (int i = 0; const Node* variable : loop.variables) stand_ins_[variable->output()] = node.output(i++);
    for (const Node* item : loop.tail) HR_RETURN_IF_ERROR(guards_.Add(*item));
    HR_RETURN_IF_ERROR(Emit(loop.tail, at, /*lists_effects=*/false));
    for (const Node* exit : loop.exits) {
      Node& copy = sketch_.Identity(*exit, at.region, stand_ins_.Alive(exit->inputs()[0], at), InfoOf(exit->output()));
      GraphEditor::Spec(copy).control_inputs = {&node};
      stand_ins_.Adopt(*exit, copy, at);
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
    for (const int i : old.repeats ? needed : std::vector{0}) inputs[i] = stand_ins_.Read(item.inputs()[i], at);
    for (int side = 0; side < 2; ++side) {
      const Region& from = old.regions[side];
      const Place inner = at.Side(node, side);
      Region& to = *inner.region;
      to.args.resize(from.args.size());
      to.results.resize(from.results.size());
      for (const int i : old.repeats ? needed : std::vector<int>()) {
        to.args[i] = stand_ins_[from.args[i]] = sketch_.Copy(*from.args[i].node, &to).output();
      }
      HR_RETURN_IF_ERROR(EmitRegion(&from, inner));
      for (const int i : old.repeats&& side == 0 ? std::vector{0} : needed) {
        HR_ASSIGN_OR_RETURN(to.results[i], Result(from.results[i], inner));
      }
      HR_ASSIGN_OR_RETURN(to.effects, Effects(from.effects, inner));
    }
    stand_ins_.Adopt(item, node, at);
    return absl::OkStatus();
  }

  const Demand& demand_;
  Frames frames_;
  Guards guards_;
  Sketch sketch_;
  absl::flat_hash_set<const Node*> awaited_;
  absl::flat_hash_map<const Region*, Nodes> by_region_;
  StandIns stand_ins_{demand_, guards_, sketch_};
};

}  // namespace

absl::StatusOr<Raised> Raise(const Demand& demand, absl::Span<const Value> fetches,
                             absl::Span<const Node* const> targets) {
  return Raiser(demand, targets).Run(fetches, targets);
}

}  // namespace hr
