#include "graph/recomputer.h"

#include <algorithm>
#include <iterator>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "graph/editor.h"
#include "graph/marks.h"
#include "graph/op_record.h"
#include "graph/region.h"
#include "graph/subgraph.h"
#include "graph/variables.h"
#include "graph/walk.h"

namespace hr {
namespace {

// What TensorFlow's Snapshot takes.
bool IsPlain(Value value) { return kNumbers.contains(value.dtype()) || value.dtype() == kBool; }

bool IsRef(Value value) { return IsPlain(value) && FindVariable(value) != nullptr; }

bool IsInt32Shape(const NodeSpec& spec) {
  if (spec.op != "Shape" || spec.inputs.size() != 1) return false;
  const auto type = spec.attrs.find("out_type");
  const DType* dtype = type != spec.attrs.end() ? std::get_if<DType>(&type->second) : nullptr;
  return type == spec.attrs.end() || (dtype != nullptr && *dtype == kInt32);
}

}  // namespace

Recomputer::Recomputer(const Backprop& backprop, Segments segments, absl::Span<const Node* const> order,
                       const Inflows& seeds, const Values& wanted, absl::flat_hash_map<Value, Grads>& arrived)
    : backprop_(backprop),
      segments_(std::move(segments)),
      arrived_(arrived),
      state_(*InnermostState()),
      graph_(*state_.graph),
      remaining_(order.begin(), order.end()),
      wanted_(wanted.begin(), wanted.end()),
      segment_(segments_.starts.size() - 1) {
  // A tensor must not be kept or recomputed for its shape alone. The shapes that nobody asks for never run.
  std::vector<const Node*> forward;
  for (const Node* node : order) {
    for (const Value value : OutputsOf(*node)) {
      if (value.shape().known() || !segments_.fates.contains(value)) continue;
      shapes_[value] = Add({"Shape", {value}}, node->name() + "/Shape");
      forward.push_back(shapes_[value].node);
    }
  }
  for (const auto& seed : seeds) forward.push_back(seed.first.node);
  barrier_ = AddOrdering(std::move(forward));
}

Value Recomputer::Add(NodeSpec spec, const std::string& name) {
  const UseState outside(state_);
  spec.name = graph_.UniqueName(state_.prefix + "recompute/" + name);
  if (spec.device.empty()) spec.device = state_.device;
  const absl::StatusOr<const Node*> node = graph_.Add(std::move(spec));
  return node.ok() ? (*node)->output() : FaultIn(graph_, node.status());
}

const Node* Recomputer::AddOrdering(std::vector<const Node*> nodes) {
  absl::flat_hash_set<const Node*> seen;
  std::erase_if(nodes, [&](const Node* node) { return RegionOf(*node) != state_.region || !seen.insert(node).second; });
  return Add({.op = "NoOp", .attrs = {{kOnlyOrders, true}}, .control_inputs = std::move(nodes)}, "barrier").node;
}

void Recomputer::Visit(const Node& node) {
  if (std::ssize(remaining_) == segments_.starts[segment_]) {
    AddBarrier();
    --segment_;
  }
  remaining_.erase(&node);
  reader_ = &node;
}

// A gradient that outlives the segment goes through a fence. Otherwise its last step could be fused with a reader, and
// so be put off, with its inputs alive. Its parts are summed first, in the order that the final sum would take.
void Recomputer::AddBarrier() {
  std::vector<const Node*> nodes = {barrier_};
  for (const auto& [value, grad] : made_) nodes.push_back(grad.values.node);
  for (const auto& [value, grad] : std::exchange(made_, {})) {
    const bool pending = remaining_.contains(value.node) || wanted_.contains(value);
    if (!pending || !IsPlain(grad.values)) continue;
    Grads& parts = arrived_[value];
    if (!std::ranges::all_of(parts, &Grad::sparse)) parts = {Total(parts)};
    for (Grad& part : parts) {
      if (IsFence(*part.values.node)) continue;
      part.values = Add({"Snapshot", {part.values}, {{kFence, true}}}, value.node->name() + "/gradient");
      nodes.push_back(part.values.node);
    }
  }
  barrier_ = AddOrdering(std::move(nodes));
  replicas_.clear();
  fences_.clear();
}

Grad Recomputer::Release(Grad grad) {
  if (!grad) return grad;
  const Scope last(graph_, {.after = {barrier_}});
  grad.values = Build("Identity", {grad.values});
  return grad;
}

void Recomputer::Amend(NodeSpec& spec) {
  // The inputs of a loop or a branch must stay those that its regions read.
  if (IsFlow(spec.op)) return;
  // What is added to a forward loop or branch, to save its values, belongs to the forward pass.
  for (const Region* region = CurrentRegion(graph_); region != state_.region; region = region->parent) {
    if (region == nullptr || region->owner != nullptr) return;
  }
  if (IsInt32Shape(spec) && shapes_.contains(spec.inputs[0])) {
    spec.op = "Identity";
    spec.inputs = {shapes_[spec.inputs[0]]};
    spec.attrs.clear();
    return;
  }
  const OpRecord* op = FindOp(spec.op);
  const int count = static_cast<int>(spec.inputs.size());
  for (int i = 0; i < count && op != nullptr; ++i) {
    const ArgRecord* arg = op->FindInput(spec.attrs, count, i);
    if (arg != nullptr && !arg->is_ref) spec.inputs[i] = Recall(spec.inputs[i], *reader_);
  }
}

bool Recomputer::IsRecomputed(Value value) const {
  const auto fate = segments_.fates.find(value);
  return fate != segments_.fates.end() && fate->second == Segments::Fate::kRecomputed;
}

// What the present segment reads in the place of `value`, on behalf of a forward node.
Value Recomputer::Recall(Value value, const Node& reader) {
  if (!segments_.fates.contains(value)) {
    return std::ranges::count(reader.inputs(), value) > 0 && IsRef(value) ? AsReadBy(reader, value) : value;
  }
  if (segment_ + 1 == segments_.starts.size()) return value;
  if (!IsRecomputed(value)) return Fenced(value);
  const auto list = [&](Value wanted, std::vector<const Node*>& nodes) {
    if (IsRecomputed(wanted) && !replicas_.contains(wanted)) nodes.push_back(wanted.node);
  };
  std::vector<const Node*> roots;
  list(value, roots);
  for (const Node* node : PostOrder(roots, [&](const Node& missing, std::vector<const Node*>& before) {
         for (const Value input : Upstream(missing)) list(input, before);
       })) {
    Replay(*node);
  }
  return replicas_[value];
}

// A ref is read after the last write that its reader follows, and the backward pass may follow more of them. This
// node follows just what the forward one does.
Value Recomputer::AsReadBy(const Node& reader, Value ref) {
  if (const auto known = reads_.find({&reader, ref}); known != reads_.end()) return known->second;
  // A loop, or a branch with effects, may itself write between its reads.
  if (RegionOf(reader) != state_.region || (FlowOf(reader) != nullptr && !IsReplayable(reader))) return ref;
  NodeSpec spec = {"Snapshot", {ref}, {{kOnlyOrders, true}}, "", reader.device(), reader.control_inputs()};
  for (const Value input : reader.inputs()) {
    if (input != ref) spec.control_inputs.push_back(input.node);
  }
  return reads_[{&reader, ref}] = Add(std::move(spec), ref.node->name());
}

Value Recomputer::Fenced(Value value) {
  if (const auto known = fences_.find(value); known != fences_.end()) return known->second;
  NodeSpec spec = {"Snapshot", {value}, {{kFence, true}}, "", value.node->device(), {barrier_}};
  return fences_[value] = Add(std::move(spec), value.node->name() + "/kept");
}

// The recomputed ones among the node's inputs have their replicas.
void Recomputer::Replay(const Node& node) {
  const Values outputs = OutputsOf(node);
  if (IsPure(node) && OriginalsOf(node) == nullptr) {
    NodeSpec spec = CopySpec(node, node.inputs());
    for (Value& input : spec.inputs) input = Recall(input, node);
    // A node that reads no activation, such as a variable's transpose, needs a fence all the same.
    const auto listed = [&](Value input) { return segments_.fates.contains(input); };
    for (int i = 0; i < spec.inputs.size() && std::ranges::none_of(node.inputs(), listed); ++i) {
      if (!IsPlain(spec.inputs[i]) || InputArg(node, i).decides) continue;
      spec.inputs[i] = Fenced(spec.inputs[i]);
      break;
    }
    AddReplica(node, std::move(spec), outputs);
    return;
  }
  Values wanted, sources;
  std::ranges::copy_if(outputs, std::back_inserter(wanted), [&](Value output) { return IsRecomputed(output); });
  if (FlowOf(node) == nullptr) {
    for (const Value output : wanted) sources.push_back(Recall(Upstream(node)[output.index], node));
  } else {
    BuildState state = state_;
    state.amender = this;
    absl::StrAppend(&state.prefix, "recompute/", node.name(), "/");
    const UseState amended(std::move(state));
    const Node* outer = std::exchange(reader_, &node);
    sources = ReplayBranch(backprop_, node, wanted);
    reader_ = outer;
  }
  for (size_t i = 0; i < wanted.size(); ++i) AddReplica(node, {"Identity", {sources[i]}}, {wanted[i]});
}

void Recomputer::AddReplica(const Node& node, NodeSpec spec, const Values& originals) {
  spec.device = node.device();
  if (!OnlyOrders(node)) spec.control_inputs = node.control_inputs();
  spec.attrs[kOriginals] = internal::Attachment{std::make_shared<Values>(originals)};
  const Value first = Add(std::move(spec), node.name());
  for (int i = 0; const Value original : originals) {
    const Value replica = first.status().ok() ? first.node->output(i++) : first;
    state_.first_error->Update(graph_.SetShape(replica, original.shape()));
    replicas_[original] = replica;
  }
}

}  // namespace hr
