#include "serving/independence.h"

#include <algorithm>

#include "graph/infer.h"
#include "graph/op_record.h"

namespace hr::serving {
namespace {

bool TakesResource(const Node& node) {
  return std::ranges::any_of(node.inputs(), [](Value input) { return input.dtype() == kResource; });
}

// Variables and tables outlive a run. The arrays and stacks of a loop, which are made from a size, do not.
bool IsLastingHandle(Value value) {
  while (OpOf(*value.node)->is_view) value = value.node->inputs()[value.index];
  return value.dtype() == kResource && value.node->inputs().empty() && !OpOf(*value.node)->must_be_fed;
}

// Whether it gives the same for the same inputs, however often it runs. A check that gives nothing does too.
bool IsSteady(const Node& node) {
  const OpRecord& op = *OpOf(node);
  if (BodiesOf(node) != nullptr) return false;
  if (!op.stateful || op.independent) return true;
  if (TakesResource(node)) return op.has_no_effect;
  return node.num_outputs() == 0 || node.output().dtype() == kResource;
}

struct Fact {
  TensorInfo alone;  // for one row
  TensorInfo together;
  int axis = -1;                // along which it is by rows
  const Node* mixer = nullptr;  // set if it is mixed

  bool is_shared() const { return axis < 0 && mixer == nullptr; }
  bool is_constant() const {
    return alone.has_value() && together.has_value() && Identical(alone.value, together.value);
  }
};

class Proof {
 public:
  Proof(const Subgraph& graph, int64_t rows) : graph_(graph), rows_(rows), facts_(graph.nodes.size()) {}

  absl::Status Run(absl::Span<const FeedSpec> feeds, size_t batched) {
    for (size_t i = 0; i < feeds.size(); ++i) {
      Fact fact = {.alone = {feeds[i].dtype, feeds[i].shape}, .together = {feeds[i].dtype, feeds[i].shape}};
      if (i < batched) {
        fact.alone.shape.Set(0, 1);
        fact.together.shape.Set(0, rows_);
        fact.axis = 0;
      }
      facts_[IdOf(*graph_.feeds[i].node)] = {fact};
    }
    for (const Node* node : graph_.LiveNodes()) {
      if (!OpOf(*node)->must_be_fed) HR_RETURN_IF_ERROR(Blame(*node, Visit(*node)));
    }
    for (const Value fetch : graph_.fetches) {
      const Fact& fact = Of(fetch);
      if (fact.mixer != nullptr) return Blame(*fact.mixer, Invalid("it is not known to keep the rows apart"));
      HR_REQUIRE(fact.axis == 0, "'", fetch.name(), "' does not have the inputs' rows along its first axis");
    }
    return absl::OkStatus();
  }

 private:
  const Fact& Of(Value value) const { return facts_[IdOf(*value.node)][value.index]; }

  absl::StatusOr<std::vector<TensorInfo>> InferFor(const Node& node, TensorInfo Fact::* size,
                                                   std::vector<const TensorInfo*>& inputs) const {
    std::vector<TensorInfo> outputs;
    outputs.reserve(node.num_outputs());
    for (int i = 0; i < node.num_outputs(); ++i)
      outputs.push_back(node.inputs().empty() ? InfoOf(node.output(i)) : TensorInfo{node.output(i).dtype()});
    inputs.clear();
    for (const Value input : node.inputs()) inputs.push_back(&(Of(input).*size));
    if (!inputs.empty()) HR_RETURN_IF_ERROR(Infer(node, inputs, absl::MakeSpan(outputs), /*evaluate=*/true));
    return outputs;
  }

  absl::Status Visit(const Node& node) {
    HR_REQUIRE(BodiesOf(node) == nullptr, "the rows are not followed through loops and branches");
    HR_REQUIRE(IsSteady(node), "it changes state, or gives something else each time");
    const bool is_shared = std::ranges::all_of(node.inputs(), [&](Value input) { return Of(input).is_shared(); });
    HR_REQUIRE(is_shared || node.num_outputs() > 0, "it looks at the whole batch");
    std::vector<const TensorInfo*> inputs;
    HR_ASSIGN_OR_RETURN(const std::vector<TensorInfo> alone, InferFor(node, &Fact::alone, inputs));
    HR_ASSIGN_OR_RETURN(std::vector<TensorInfo> together, InferFor(node, &Fact::together, inputs));
    const NodeContext context(node, inputs, absl::MakeSpan(together));
    for (int i = 0; i < node.num_outputs(); ++i) {
      Fact& fact = facts_[IdOf(node)].emplace_back(Fact{alone[i], together[i]});
      if (is_shared || fact.is_constant() || OnlyChecksRows(context, i)) continue;
      const int axis = GrownAxis(fact);
      if (axis >= 0 && (OpOf(node)->is_view ? ViewKeepsRows(node, i, axis) : KeepsRows(context, i, axis))) {
        fact.axis = axis;
      } else {
        fact.mixer = MixerOf(node);
      }
    }
    return absl::OkStatus();
  }

  // The one axis that is as many times longer as there are rows; -1 if there is none.
  int GrownAxis(const Fact& fact) const {
    const Shape &alone = fact.alone.shape, &together = fact.together.shape;
    for (int axis = 0; alone.num_elements() > 0 && axis < alone.rank(); ++axis) {
      if (Shape(alone).Set(axis, alone.dim(axis) * rows_) == together) return axis;
    }
    return -1;
  }

  // Elements keep their order, so the stretches stay whole if as many elements lie outside the axis as before.
  bool ViewKeepsRows(const Node& node, int output, int axis) const {
    const Fact& input = Of(node.inputs()[output]);
    const Shape &from = input.together.shape, &to = Of(node.output(output)).together.shape;
    return input.axis >= 0 && from.Sub(0, input.axis).num_elements() == to.Sub(0, axis).num_elements();
  }

  static std::optional<Ints> AskRule(const NodeContext& c, int axis) {
    const OpRecord& op = *OpOf(c.node());
    if (!op.independent && !op.pointwise) return std::nullopt;
    for (int i = 0; i < c.num_inputs(); ++i) {
      const bool is_known = c.input(i).known() || c.input_type(i) == kResource;
      if (!is_known || (InputArg(c.node(), i).decides && c.value(i) == nullptr)) return std::nullopt;
    }
    return op.independent ? op.independent(c, axis) : BroadcastAxes(c, axis);
  }

  // Whether the output is shared, although the node looks at the shape of something that is not.
  bool OnlyChecksRows(const NodeContext& c, int output) const {
    const Fact& fact = Of(c.node().output(output));
    const Shape& shape = fact.together.shape;
    if (!shape.known() || shape != fact.alone.shape) return false;
    if (OpOf(c.node())->is_view) return Of(c.node().inputs()[output]).is_shared();
    const std::optional<Ints> axes = shape.rank() > 0 ? AskRule(c, 0) : std::nullopt;
    for (int i = 0; axes && i < c.num_inputs(); ++i) {
      if ((*axes)[i] != kSpellsShape && !Of(c.node().inputs()[i]).is_shared()) return false;
    }
    return axes.has_value();
  }

  bool KeepsRows(const NodeContext& c, int output, int axis) const {
    const std::optional<Ints> axes = AskRule(c, axis);
    for (int i = 0; axes && i < c.num_inputs(); ++i) {
      const Fact& input = Of(c.node().inputs()[i]);
      const int64_t along = (*axes)[i];
      if (along == kSpellsShape) continue;
      if (along >= c.input(i).rank() && along >= 0) return false;
      const int64_t length = along < 0 ? 1 : c.input(i)[static_cast<int>(along)];
      // An op that keeps every element has at most joined the axis with the next ones, or parted it from them.
      const bool is_whole =
          length == c.output(output)[axis] || c.input(i).num_elements() == c.output(output).num_elements();
      const bool runs_along = along >= 0 && input.axis == along && is_whole;
      if (!runs_along && !(input.is_shared() && length == 1)) return false;
    }
    return axes.has_value();
  }

  // To compute the batch's size is harmless. The blame is for whatever makes data of it.
  const Node* MixerOf(const Node& node) const {
    for (const Value input : node.inputs()) {
      if (Of(input).mixer != nullptr && !Of(input).together.has_value()) return Of(input).mixer;
    }
    return &node;
  }

  const Subgraph& graph_;
  int64_t rows_;
  std::vector<std::vector<Fact>> facts_;  // by node and output
};

absl::StatusOr<Subgraph> Primitives(std::vector<FeedSpec> feeds, size_t batched, const Values& fetches) {
  for (size_t i = 0; i < batched; ++i) feeds[i].shape.Set(0, Dim());
  HR_ASSIGN_OR_RETURN(Subgraph graph, Prune(feeds, fetches, {}));
  HR_ASSIGN_OR_RETURN(graph, Sequence(std::move(graph)));
  return Lower(graph, /*simplify=*/true);
}

}  // namespace

bool ChangesState(const Subgraph& sequenced) {
  return std::ranges::any_of(sequenced.LiveNodes(), [](const Node* node) {
    const bool reaches_state = std::ranges::any_of(node->inputs(), IsLastingHandle);
    const Bodies* bodies = BodiesOf(*node);
    if (bodies == nullptr) return reaches_state && OpOf(*node)->stateful && !OpOf(*node)->has_no_effect;
    return reaches_state ||
           std::ranges::any_of(bodies->graphs, [](const auto& body) { return body.ok() && ChangesState(*body); });
  });
}

Independence::Independence(std::vector<FeedSpec> feeds, size_t batched, const Values& fetches)
    : feeds_(std::move(feeds)), batched_(batched), graph_(Primitives(feeds_, batched, fetches)) {}

absl::Status Independence::Check(int64_t rows) const {
  HR_RETURN_IF_ERROR(graph_.status());
  rows = std::max<int64_t>(rows, 2);
  std::unique_lock lock(mutex_);
  if (const auto found = verdicts_.find(rows); found != verdicts_.end()) return found->second;
  lock.unlock();
  const absl::Status verdict = Proof(*graph_, rows).Run(feeds_, batched_);
  lock.lock();
  return verdicts_[rows] = verdict;
}

}  // namespace hr::serving
