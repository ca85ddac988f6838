#include "session/place.h"

#include <algorithm>

#include "core/fingerprint.h"
#include "graph/op_record.h"
#include "session/environment.h"

namespace hr {
namespace {

bool IsWhole(DType dtype) { return kIntegers.contains(dtype) || dtype == kBool; }

// Sizes, counters and conditions: the host needs them more often than a GPU does.
bool IsShapeLike(DType dtype, const Shape& shape) {
  constexpr int64_t kMostSizes = 8;
  return IsWhole(dtype) && shape.rank() <= 1 && shape.known() && shape.num_elements() <= kMostSizes;
}

template <class Test>
bool AllTensors(const Node& node, Test test) {
  for (int i = 0; i < node.num_outputs(); ++i) {
    if (!test(node.output(i))) return false;
  }
  return std::ranges::all_of(node.inputs(), test);
}

// Its shape rule gives its value, so it reads no element.
bool HasNoKernel(const Node& node) { return !OpOf(node)->cpu && !OpOf(node)->pointwise; }

// Programs put such nodes in the scope of a GPU without meaning to, and TensorFlow lets them.
bool IsBookkeeping(const Node& node) {
  return HasNoKernel(node) || OpOf(node)->is_view || node.inputs().empty() || node.num_outputs() == 0 ||
         AllTensors(node, [](Value value) { return IsWhole(value.dtype()); }) ||
         !AllTensors(node, [](Value value) { return value.dtype() != kResource && value.dtype() != kVariant; });
}

class Placer {
 public:
  Placer(const Subgraph& graph, const Wishes& wishes, const DeviceSet& devices, bool soft)
      : wishes_(wishes), devices_(devices), soft_(soft), placement_(graph.nodes.size()) {}

  absl::StatusOr<Placement> Run(const Subgraph& graph, absl::Span<Queue* const> feeds) && {
    for (size_t i = 0; i < feeds.size(); ++i) placement_[IdOf(*graph.feeds[i].node)] = feeds[i];
    const std::vector<const Node*> nodes = graph.LiveNodes();
    // A group follows a member that only the host can run, but a variable is not moved for the sake of one program.
    for (const Node* node : nodes) {
      const Node* group = wishes_.Of(*node).group;
      if (group != nullptr && !IsBookkeeping(*node) && !BodiesOf(*node) && !CanRunOnGpu(*node))
        groups_[group] = nullptr;
    }
    for (const Node* node : nodes) {
      if (OpOf(*node)->declares_variable) groups_.erase(wishes_.Of(*node).group);
    }
    for (const Node* node : nodes) {
      if (OpOf(*node)->must_be_fed) continue;
      HR_ASSIGN_OR_RETURN(placement_[IdOf(*node)], Choose(*node));
    }
    return std::move(placement_);
  }

 private:
  absl::StatusOr<Queue*> Choose(const Node& node) {
    const OpRecord& op = *OpOf(node);
    const Wish wish = wishes_.Of(node);
    if (op.declares_variable) {
      const DType dtype = node.attr<DType>("dtype");
      const bool suits = kGpuTypes.contains(dtype) && !IsShapeLike(dtype, DeclaredShape(node));
      return suits ? Grant(node, wish) : nullptr;
    }
    if (BodiesOf(node) != nullptr) return Grant(node, wish);
    if (op.is_view) return InputArg(node, 0).decides ? nullptr : HomeOf(node.inputs()[0], placement_);
    if (!CanRunOnGpu(node)) {
      HR_REQUIRE(wish.kind != Wish::kGpu || soft_ || IsBookkeeping(node) || wish.asker->device() != node.device(),
                 Label(node), ": cannot assign a device: it asks for '", node.device(),
                 "', and has no GPU kernel for its types and attrs. Set allow_soft_placement to run it on the CPU.");
      return nullptr;
    }
    for (const Value input : node.inputs()) {
      if (OpOf(*input.node)->declares_variable) return placement_[IdOf(*input.node)];
    }
    const bool is_small = AllTensors(node, [](Value x) { return IsShapeLike(x.dtype(), x.shape()); });
    return is_small && GpuOfInputs(node) == nullptr ? nullptr : Grant(node, wish);
  }

  // A handle that is only fetched admits any shape.
  static const Shape& DeclaredShape(const Node& variable) {
    const Shape* shape = std::get_if<Shape>(GraphEditor::Origin(variable).FindAttr("shape"));
    return shape != nullptr ? *shape : variable.attr<Shape>("shape");
  }

  Queue* GpuOfInputs(const Node& node) const {
    for (const Value input : node.inputs()) {
      if (Queue* home = HomeOf(input, placement_)) return home;
    }
    return nullptr;
  }

  // For a node that could run anywhere.
  Queue* Grant(const Node& node, const Wish& wish) {
    if (wish.kind == Wish::kHost || wish.gpu != nullptr) return wish.gpu;
    const auto decided = groups_.find(wish.group);
    Queue* choice = decided != groups_.end() ? decided->second : Default(node, wish);
    if (choice == nullptr && wish.kind == Wish::kGpu) choice = devices_.gpus()[0].get();
    if (wish.group != nullptr) groups_.try_emplace(wish.group, choice);
    return choice;
  }

  Queue* Default(const Node& node, const Wish& wish) const {
    if (devices_.spreads()) {
      const size_t place = Fingerprint64((wish.group ? *wish.group : node).name()) % (2 * devices_.gpus().size() + 1);
      return place > 0 ? devices_.gpus()[(place - 1) / 2].get() : nullptr;
    }
    Queue* near = devices_.preferred() != nullptr ? GpuOfInputs(node) : nullptr;
    return near != nullptr ? near : devices_.preferred();
  }

  const Wishes& wishes_;
  const DeviceSet& devices_;
  bool soft_;
  Placement placement_;
  absl::flat_hash_map<const Node*, Queue*> groups_;
};

}  // namespace

absl::StatusOr<Placement> Place(const Subgraph& graph, absl::Span<Queue* const> feeds, const Wishes& wishes,
                                const DeviceSet& devices, bool soft) {
  if (devices.gpus().empty()) return Placement(graph.nodes.size());
  return Placer(graph, wishes, devices, soft).Run(graph, feeds);
}

Queue* HomeOf(Value value, const Placement& placement) {
  // Each output of such a view is where its own input is.
  for (; OpOf(*value.node)->is_view && value.node->num_outputs() > 1; value = value.node->inputs()[value.index]) {
    if (InputArg(*value.node, value.index).decides) return nullptr;
  }
  Queue* queue = placement[IdOf(*value.node)];
  if (queue == nullptr || BodiesOf(*value.node) != nullptr) return HomeInFlow(value.dtype(), queue);
  return value.dtype() == kResource || OpOf(*value.node)->outputs[0].on_host ? nullptr : queue;
}

std::optional<Queue*> HomeOfInput(const Node& node, int input, const Placement& placement) {
  const DType dtype = node.inputs()[input].dtype();
  const ArgRecord& arg = InputArg(node, input);
  if (arg.decides || arg.on_host) return nullptr;
  if (HasNoKernel(node) || OpOf(node)->is_view || dtype == kResource) return std::nullopt;
  Queue* queue = placement[IdOf(node)];
  return BodiesOf(node) != nullptr ? HomeInFlow(dtype, queue) : queue;
}

void LogPlacement(const Subgraph& pruned, const Subgraph& graph, const Placement& placement, const Wishes& wishes,
                  const DeviceSet& devices) {
  absl::flat_hash_map<const Node*, Queue*> chosen;
  for (const Node* node : graph.LiveNodes()) {
    if (node->inputs().empty() && !OpOf(*node)->declares_variable) continue;  // a constant is wherever it is read
    Queue*& queue = chosen[&GraphEditor::Origin(*node)];
    if (queue == nullptr) queue = placement[IdOf(*node)];
  }
  for (const auto& node : pruned.nodes) {
    if (OpOf(*node)->must_be_fed) continue;
    // Nothing of it may be left to run.
    const Wish wish = wishes.Of(*node);
    const bool suits =
        wish.kind != Wish::kHost && (node->num_outputs() == 0 || kGpuTypes.contains(node->output().dtype()));
    const Queue* unused = !suits ? nullptr : wish.gpu != nullptr ? wish.gpu : devices.preferred();
    const auto found = chosen.find(&GraphEditor::Origin(*node));
    Log(absl::StrCat(node->name(), ": (", node->op_name(),
                     "): ", DeviceSet::FullName(found != chosen.end() ? found->second : unused)));
  }
}

}  // namespace hr
