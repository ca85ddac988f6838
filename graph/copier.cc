#include "graph/copier.h"

#include <algorithm>
#include <utility>

#include "graph/imported.h"
#include "graph/marks.h"
#include "graph/op_record.h"
#include "graph/region.h"
#include "graph/sources.h"
#include "graph/variables.h"
#include "graph/walk.h"

namespace hr {
namespace {

// Copies the needed nodes of one region. It recurses into loops and branches, and never along the graph.
class Copier {
 public:
  Copier(const Demand& demand, int loops) : demand_(demand), loops_(loops) {}

  absl::Status Feed(Value value, DType dtype, Shape shape) {
    const Node& placeholder = to_.Add(PlaceholderSpec(dtype, std::move(shape)), *value.node);
    HR_RETURN_IF_ERROR(placeholder.status());
    HR_REQUIRE(values_.try_emplace(value, placeholder.output()).second, "'", value.name(), "' is fed twice");
    to_.feeds.push_back(placeholder.output());
    return absl::OkStatus();
  }

  void FeedReplicas() {
    for (const Value replica : demand_.fed_replicas())
      values_.try_emplace(replica, Value(values_[demand_.FeedOf(replica)]));
  }

  absl::StatusOr<Subgraph> Finish(const Region* region, absl::Span<const Value> fetches,
                                  absl::Span<const Node* const> targets) && {
    HR_ASSIGN_OR_RETURN(to_.fetches, Copy(region, fetches, targets));
    Await(targets);
    return std::move(to_);
  }

 private:
  absl::StatusOr<Values> Copy(const Region* region, absl::Span<const Value> fetches,
                              absl::Span<const Node* const> targets) {
    std::vector<const Node*> roots;
    for (const Node* target : targets) ListAwaited(*target, region, roots);
    for (const Value fetch : fetches) ListRead(fetch, roots);
    const std::vector<const Node*> order = PostOrder(roots, [&](const Node& node, std::vector<const Node*>& before) {
      for (const Node* control : node.control_inputs()) ListAwaited(*control, region, before);
      for (const Value input : demand_.Inputs(node)) ListRead(input, before);
      for (const Value input : FlowOf(node) != nullptr ? demand_.Captures(node) : Values()) ListRead(input, before);
    });
    for (const Node* node : order) {
      HR_RETURN_IF_ERROR(FlowOf(*node) != nullptr ? CopyFlow(*node)
                         : IsCall(*node)          ? CopyCall(*node)
                                                  : CopyNode(*node));
    }
    return Copied(fetches);
  }

  void ListRead(Value value, std::vector<const Node*>& nodes) const {
    if (!values_.contains(value)) nodes.push_back(value.node);
  }

  // A control input from outside is one of the enclosing While or If too.
  void ListAwaited(const Node& node, const Region* region, std::vector<const Node*>& nodes) const {
    if (RegionOf(node) == region && !ArgIndex(node) && demand_.Needs(node)) nodes.push_back(&node);
  }

  absl::StatusOr<Values> Copied(absl::Span<const Value> values) const {
    Values result;
    for (const Value value : values) {
      const auto copy = values_.find(value);
      HR_REQUIRE(copy != values_.end(), Label(*value.node), " has no output ", value.index);
      result.push_back(copy->second);
    }
    return result;
  }

  // Returns the nodes' copies, and makes targets of them unless only their order matters.
  std::vector<const Node*> Await(absl::Span<const Node* const> nodes, bool only_order = false) {
    std::vector<const Node*> awaited;
    for (const Node* node : nodes) {
      if (const auto copy = copies_.find(node); copy != copies_.end()) awaited.push_back(copy->second);
    }
    if (!only_order) to_.targets.insert(to_.targets.end(), awaited.begin(), awaited.end());
    return awaited;
  }

  absl::StatusOr<const Node*> Add(NodeSpec spec, const Node& node) {
    std::ranges::copy(Await(node.control_inputs(), OnlyOrders(node)), std::back_inserter(spec.control_inputs));
    if (start_ != nullptr) spec.control_inputs.push_back(start_);
    const Node& copy = to_.Add(std::move(spec), node);
    HR_RETURN_IF_ERROR(copy.status());
    return copies_[&node] = &copy;
  }

  // Lowerings may need a rank that only the user could tell.
  void Map(Value value, Value copy) {
    if (value.shape().has_rank() && !copy.shape().has_rank() && FindVariable(copy) == nullptr) {
      const NodeSpec check = {"EnsureShape", {copy}, {{"shape", Shape::OfRank(value.shape().rank())}}};
      copy = to_.Add(check, *value.node).output();
    }
    values_.try_emplace(value, copy);
  }

  absl::Status CopyNode(const Node& node) {
    HR_ASSIGN_OR_RETURN(Values inputs, Copied(node.inputs()));
    NodeSpec spec = CopySpec(node, std::move(inputs));
    if (const OpRecord* op = OpOf(node)) {
      if (!op->successor.empty()) spec.op = op->successor;
      if (IsFence(node)) spec.op = "_Fence";
      if (op->passes_refs && !spec.inputs.empty() && spec.inputs[0].dtype() == kResource) spec.attrs.erase("T");
    }
    HR_ASSIGN_OR_RETURN(const Node* copy, Add(std::move(spec), node));
    for (int i = 0; i < std::min(copy->num_outputs(), node.num_outputs()); ++i) Map(node.output(i), copy->output(i));
    return absl::OkStatus();
  }

  // The needed outputs of a node that has been inlined. They follow its effects, for which `done` waits.
  void PassOn(const Node& node, const Values& results, const Node& done) {
    for (size_t place = 0; const int i : demand_.Outputs(node)) {
      const Node& copy = to_.Add({.op = "Identity", .inputs = {results[place++]}, .control_inputs = {&done}}, node);
      Map(node.output(i), copy.output());
    }
  }

  absl::Status CopyCall(const Node& node) {
    HR_ASSIGN_OR_RETURN(const Values results, Copied(demand_.Inputs(node)));
    HR_ASSIGN_OR_RETURN(const Node* done, Add({.op = "NoOp"}, node));
    PassOn(node, results, *done);
    return absl::OkStatus();
  }

  Values NeededResults(const Node& node, const Region& region) const {
    Values results;
    for (const int i : demand_.Outputs(node)) results.push_back(region.results[i]);
    return results;
  }

  absl::Status InlineBranch(const Node& node, const Region& taken, const Values& inputs) {
    NodeSpec start = {.op = "NoOp"};
    for (const Value input : inputs) start.control_inputs.push_back(input.node);
    HR_ASSIGN_OR_RETURN(const Node* begun, Add(std::move(start), node));
    const Node* outer = std::exchange(start_, begun);
    HR_ASSIGN_OR_RETURN(const Values results, Copy(&taken, NeededResults(node, taken), taken.effects));
    NodeSpec end = {.op = "NoOp", .control_inputs = Await(taken.effects)};
    for (const Value result : results) end.control_inputs.push_back(result.node);
    HR_ASSIGN_OR_RETURN(const Node* done, Add(std::move(end), node));
    start_ = outer;
    PassOn(node, results, *done);
    return absl::OkStatus();
  }

  // A variable or a constant is declared again inside. Anything else that is captured is passed in.
  static bool IsPassed(Value outer) { return FindVariable(outer) == nullptr && !InfoOf(outer).has_value(); }

  // `shapes` are those of a loop's needed variables.
  absl::StatusOr<Subgraph> CopyRegion(const Node& node, int side, const Values& outer,
                                      const std::vector<Shape>& shapes) const {
    const Flow& flow = *FlowOf(node);
    const Region& region = flow.regions[side];
    Copier inner(demand_, loops_ + (flow.repeats ? 1 : 0));
    for (size_t place = 0; const int i : flow.repeats ? demand_.Outputs(node) : std::vector<int>()) {
      const Value arg = region.args[i];
      const Shape& shape = shapes[place++];
      HR_RETURN_IF_ERROR(inner.Feed(arg, arg.dtype(), shape.has_rank() ? shape : Shape::OfRank(arg.shape().rank())));
    }
    for (size_t i = 0; const Value capture : demand_.Captures(node)) {
      const Value copy = outer[i++];
      if (IsPassed(copy)) {
        HR_RETURN_IF_ERROR(inner.Feed(capture, copy.dtype(), copy.shape()));
        continue;
      }
      const Node* variable = FindVariable(copy);
      const NodeSpec spec = variable != nullptr ? CopySpec(*variable, {}) : ConstSpec(InfoOf(copy).value);
      inner.values_[capture] = inner.to_.Add(spec, variable != nullptr ? *variable : *copy.node).output();
    }
    const Values results = flow.repeats && side == 0 ? region.results : NeededResults(node, region);
    HR_ASSIGN_OR_RETURN(Subgraph graph, std::move(inner).Finish(&region, results, region.effects));
    const std::vector<int> outputs = demand_.Outputs(node);
    for (size_t i = 0; i < results.size(); ++i) {
      const Value copy = graph.fetches[i];
      const DType wanted = flow.repeats && side == 0 ? kBool : node.output(outputs[i]).dtype();
      HR_REQUIRE(copy.dtype() == wanted, "'", copy.name(), "' is ", copy.dtype(), ", but must be ", wanted);
      HR_REQUIRE(wanted != kResource || FindVariable(copy) == nullptr,
                 "a variable's handle cannot be one of its results");
    }
    return graph;
  }

  // Where a variable has no declared invariant, it is taken to keep the shape that it starts with, and that is loosened
  // until the body bears it out. Each try copies the inner loops too, so deep ones do not try.
  absl::StatusOr<Subgraph> CopyBody(const Node& loop, const Values& initial, const Values& outer,
                                    std::vector<Shape>& shapes) const {
    constexpr int kDeepest = 3, kMostTries = 4;
    std::vector<int> guessed;
    for (const int i : demand_.Outputs(loop)) {
      const Shape& declared = Invariant(FlowOf(loop)->body().args[i]);
      const bool guesses = !declared.has_rank() && loops_ < kDeepest;
      if (guesses) guessed.push_back(static_cast<int>(shapes.size()));
      shapes.push_back(guesses ? initial[shapes.size()].shape() : declared);
    }
    for (int tries = 1;; ++tries) {
      absl::StatusOr<Subgraph> body = CopyRegion(loop, 1, outer, shapes);
      std::vector<Shape> looser = shapes;
      for (const int i : guessed) {
        looser[i] = body.ok()    ? Either(shapes[i], body->fetches[i].shape())
                    : tries == 1 ? Shape::OfRank(shapes[i].rank())
                                 : Shape::Unknown();
      }
      if (looser == shapes && (body.ok() || guessed.empty() || tries > 1)) return body;
      for (const int i : guessed) shapes[i] = tries < kMostTries ? looser[i] : Shape::Unknown();
    }
  }

  absl::Status CopyFlow(const Node& node) {
    const Flow& flow = *FlowOf(node);
    HR_ASSIGN_OR_RETURN(Values inputs, Copied(demand_.Inputs(node)));
    HR_ASSIGN_OR_RETURN(Values outer, Copied(demand_.Captures(node)));
    if (const TensorInfo* test = flow.repeats ? nullptr : &InfoOf(inputs[0]);
        test != nullptr && test->has_value() && test->dtype == kBool && test->value.num_elements() == 1) {
      outer.push_back(inputs[0]);
      return InlineBranch(node, flow.regions[*test->value.data<bool>() ? 0 : 1], outer);
    }

    for (const Value input : inputs) {
      HR_REQUIRE(input.dtype() != kResource || FindVariable(input) == nullptr, Label(node), ": the handle '",
                 input.name(), "' cannot be a loop variable. Use its variable directly in the loop.");
    }
    const std::vector<int> outputs = demand_.Outputs(node);
    std::vector<DType> dtypes;
    std::vector<Shape> shapes;
    const auto bodies = std::make_shared<Bodies>();
    auto& [first, second] = bodies->graphs;
    second = flow.repeats ? CopyBody(node, inputs, outer, shapes) : CopyRegion(node, 1, outer, {});
    first = CopyRegion(node, 0, outer, shapes);
    for (size_t place = 0; place < outputs.size(); ++place) {
      dtypes.push_back(node.output(outputs[place]).dtype());
      if (flow.repeats) {
        HR_REQUIRE(inputs[place].dtype() == dtypes.back(), Label(node), ": '", inputs[place].name(), "' is ",
                   inputs[place].dtype(), ", but must be ", dtypes.back());
        continue;
      }
      // A side that could not be copied gives nothing.
      std::optional<Shape> shape;
      for (const absl::StatusOr<Subgraph>& side : bodies->graphs) {
        if (side.ok()) shape = Either(side->fetches[place].shape(), shape.value_or(side->fetches[place].shape()));
      }
      shapes.push_back(shape.value_or(node.output(outputs[place]).shape()));
    }

    NodeSpec spec = {flow.repeats ? "_Loop" : "_Branch", std::move(inputs)};
    for (const Value copy : outer) {
      if (IsPassed(copy)) {
        spec.inputs.push_back(copy);
      } else {
        spec.control_inputs.push_back(copy.node);
      }
    }
    spec.attrs = {{"Tout", dtypes}, {"output_shapes", shapes}, {"bodies", internal::Attachment{bodies}}};
    HR_ASSIGN_OR_RETURN(const Node* copy, Add(std::move(spec), node));
    for (int place = 0; place < outputs.size(); ++place) Map(node.output(outputs[place]), copy->output(place));
    return absl::OkStatus();
  }

  const Demand& demand_;
  int loops_;                    // how many it is inside
  const Node* start_ = nullptr;  // of the branch that is being inlined
  Subgraph to_;
  absl::flat_hash_map<Value, Value> values_;
  absl::flat_hash_map<const Node*, const Node*> copies_;
};

}  // namespace

absl::StatusOr<Subgraph> CopyNeeded(const Demand& demand, absl::Span<const FeedSpec> feeds,
                                    absl::Span<const Value> fetches, absl::Span<const Node* const> targets) {
  Copier copier(demand, 0);
  for (const auto& [value, dtype, shape] : feeds) {
    HR_RETURN_IF_ERROR(copier.Feed(value, dtype, Merge(value.shape(), shape).value_or(shape)));
  }
  copier.FeedReplicas();
  return std::move(copier).Finish(nullptr, fetches, targets);
}

}  // namespace hr
