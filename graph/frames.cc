#include "graph/frames.h"

#include <algorithm>
#include <map>

#include "graph/editor.h"
#include "graph/old_flow.h"
#include "graph/op_record.h"
#include "graph/region.h"
#include "graph/variables.h"
#include "graph/walk.h"

namespace hr {
namespace {

absl::Status Malformed(const Node& node, std::string_view fault) {
  return Invalid(Label(node), " is in a malformed loop: ", fault);
}

// Each Enter opens a frame, and frames become one where a node reads from both.
class FrameSets {
 public:
  static constexpr int kOutside = 0;

  absl::StatusOr<int> Open(const Node& enter, int parent) {
    constexpr int kDeepest = 64;
    if (sets_[parent].depth == kDeepest) return Malformed(enter, "it is nested too deeply");
    sets_.push_back({static_cast<int>(sets_.size()), parent, sets_[parent].depth + 1});
    return sets_.back().leader;
  }

  int Find(int frame) {
    while (sets_[frame].leader != frame) frame = sets_[frame].leader = sets_[sets_[frame].leader].leader;
    return frame;
  }
  int Parent(int frame) { return Find(sets_[frame].parent); }

  absl::Status Unite(const Node& reader, int a, int b) {
    if (sets_[a].depth != sets_[b].depth) {
      return Malformed(reader, "it has inputs from both inside and outside, with no Enter or Exit between");
    }
    for (a = Find(a), b = Find(b); a != b; a = Parent(a), b = Parent(b)) sets_[std::max(a, b)].leader = std::min(a, b);
    return absl::OkStatus();
  }

 private:
  struct Set {
    int leader, parent, depth;
  };
  std::vector<Set> sets_ = {{kOutside, kOutside, 0}};
};

bool ComesRound(Value value) { return OldOpOf(*value.node) == OldOp::kNextIteration; }

bool OnlyCarries(const Node& merge) {
  const bool by_name = merge.op_name() == "RefMerge" || merge.output().dtype() == kResource;
  if (!by_name || FindVariable(FirstValue(merge)) == nullptr) return false;
  const Node* node = NextValue(merge).node;
  while (OldOpOf(*node) != OldOp::kMerge && OpOf(*node) != nullptr && !node->inputs().empty() &&
         (OpOf(*node)->is_old_flow || OpOf(*node)->ForwardsRef())) {
    node = node->inputs()[0].node;
  }
  return node == &merge;
}

}  // namespace

Value FirstValue(const Node& merge) { return merge.inputs()[ComesRound(merge.inputs()[0]) ? 1 : 0]; }
Value NextValue(const Node& merge) { return merge.inputs()[ComesRound(merge.inputs()[0]) ? 0 : 1]; }

const OldLoop* Frames::LoopBehind(const Node& node) const {
  const auto found = by_exit_.find(&node);
  return found != by_exit_.end() ? found->second : nullptr;
}

Edges Frames::EdgesOf(const Node& item) const {
  Edges edges;
  if (const OldLoop* loop = LoopBehind(item)) {
    for (const Node* enter : loop->enters) edges.data.push_back(enter->output());
    return edges;
  }
  edges.data = demand_.Inputs(item);
  if (FlowOf(item) != nullptr) std::ranges::copy(demand_.Captures(item), std::back_inserter(edges.data));
  if (IsLoopMerge(item)) std::erase_if(edges.data, ComesRound);
  std::ranges::copy_if(item.control_inputs(), std::back_inserter(edges.controls),
                       [&](const Node* node) { return demand_.Needs(*node) && !ignored_.contains({&item, node}); });
  return edges;
}

Nodes Frames::Sources(const Node& item) const {
  Edges edges = EdgesOf(item);
  for (const Value value : edges.data) {
    if (!demand_.IsFed(value)) edges.controls.push_back(value.node);
  }
  for (const Node*& source : edges.controls) {
    if (const OldLoop* loop = LoopBehind(*source)) source = loop->exits[0];
  }
  return std::move(edges.controls);
}

Nodes Frames::InOrder(const Nodes& items) const {
  const absl::flat_hash_set<const Node*> listed(items.begin(), items.end());
  return PostOrder(items, [&](const Node& item, Nodes& before) {
    std::ranges::copy_if(Sources(item), std::back_inserter(before), [&](auto* node) { return listed.contains(node); });
  });
}

absl::StatusOr<Nodes> Frames::Add(const Nodes& nodes) {
  for (const Node* node : nodes) {
    if (OldOpOf(*node) != OldOp::kNone) HR_RETURN_IF_ERROR(node->status());
  }
  FrameSets sets;
  absl::flat_hash_map<const Node*, std::pair<int, int>> frames;  // those of its inputs, and of its outputs
  const Nodes order = InOrder(nodes);
  for (const Node* node : order) {
    std::optional<int> frame;
    for (const Node* source : Sources(*node)) {
      const auto known = frames.find(source);
      if (known == frames.end()) continue;
      HR_RETURN_IF_ERROR(sets.Unite(*node, frame.value_or(known->second.second), known->second.second));
      frame = known->second.second;
    }
    auto& [in, out] = frames[node];
    in = out = frame.value_or(FrameSets::kOutside);
    const OldOp op = OldOpOf(*node);
    const bool belongs_inside =
        op == OldOp::kExit || op == OldOp::kLoopCond || op == OldOp::kNextIteration || IsLoopMerge(*node);
    if (belongs_inside && in == FrameSets::kOutside) return Malformed(*node, "no Enter comes before it");
    if (op == OldOp::kExit) out = sets.Parent(in);
    if (op == OldOp::kEnter) {
      HR_ASSIGN_OR_RETURN(out, sets.Open(*node, in));
    }
  }
  for (const Node* node : order) {
    if (!IsLoopMerge(*node)) continue;
    if (node->inputs().size() != 2 || OldOpOf(*FirstValue(*node).node) != OldOp::kEnter ||
        !frames.contains(NextValue(*node).node) || demand_.IsFed(node->output())) {
      return Malformed(*node, "it must merge one Enter and one NextIteration, and must not be fed");
    }
    HR_RETURN_IF_ERROR(sets.Unite(*node, frames[node].first, frames[NextValue(*node).node].first));
  }

  std::map<int, std::pair<OldLoop*, Nodes>> found;  // by frame: the loop, and its items
  const auto loop_of = [&](int frame) -> OldLoop& {
    OldLoop*& loop = found[sets.Find(frame)].first;
    return *(loop != nullptr ? loop : loop = &loops_.emplace_back());
  };
  for (const Node* node : order) {
    const auto [in, out] = frames[node];
    if (out != FrameSets::kOutside) inside_.insert(node);
    if (OldOpOf(*node) == OldOp::kEnter) loop_of(out).enters.push_back(node);
    if (OldOpOf(*node) == OldOp::kExit) {
      by_exit_[node] = &loop_of(in);
      loop_of(in).exits.push_back(node);
      if (loop_of(in).exits.size() == 1) found[sets.Find(out)].second.push_back(node);
    } else {
      found[sets.Find(in)].second.push_back(node);
    }
  }
  for (auto& [frame, entry] : found) {
    // A loop without an Exit is needed only if something inside it is asked for, which the caller refuses.
    if (frame != FrameSets::kOutside && !entry.first->exits.empty()) {
      IgnoreCircularWaits(*entry.first, entry.second);
      HR_RETURN_IF_ERROR(Complete(*entry.first, InOrder(entry.second)));
    }
  }
  return InOrder(found[FrameSets::kOutside].second);
}

// A gradient that is taken under a control dependency on a loop's result gives that loop a counter which waits for the
// result: at its first value, and in each iteration by way of an Enter and an Identity. TensorFlow lets a short loop
// run ahead of its counter, and hangs on a long one.
void Frames::IgnoreCircularWaits(OldLoop& loop, Nodes& items) {
  const auto is_circular = [&](const Node* node) {
    const Nodes earlier = PostOrder({node}, [&](const Node& item, Nodes& before) {
      if (LoopBehind(item) != &loop) before = Sources(item);
    });
    return std::ranges::any_of(earlier, [&](const Node* item) { return LoopBehind(*item) == &loop; });
  };
  absl::flat_hash_map<const Node*, Nodes> readers;
  for (const Node* item : items) {
    for (const Value input : EdgesOf(*item).data) readers[input.node].push_back(item);
  }
  const auto is_token = [&](const Node* node) { return node->op_name() == "Identity" && !readers.contains(node); };
  std::erase_if(loop.enters, [&](const Node* enter) {
    const auto tokens = readers.find(enter);
    if (tokens == readers.end() || !std::ranges::all_of(tokens->second, is_token)) return false;
    if (!is_circular(enter)) return false;
    for (const Node* token : tokens->second) std::erase(items, token);
    return true;
  });
  for (const Node* enter : loop.enters) {
    const Node& start = *enter->inputs()[0].node;
    for (const Node* control : start.op_name() == "Const" ? EdgesOf(start).controls : Nodes()) {
      if (is_circular(control)) ignored_.emplace(&start, control);
    }
  }
}

absl::Status Frames::Complete(OldLoop& loop, const Nodes& items) const {
  absl::flat_hash_set<const Node*> body, tail;
  const auto is_last = [&](Value value) {
    const OldLoop* inner = LoopBehind(*value.node);
    return IsLoopSwitch(*value.node) ? value.index == 0
                                     : tail.contains(inner != nullptr ? inner->exits[0] : value.node);
  };
  for (const Node* item : items) {
    if (OldOpOf(*item) == OldOp::kLoopCond) {
      if (loop.condition != nullptr) return Malformed(*item, "there is another LoopCond, " + Label(*loop.condition));
      loop.condition = item;
    }
    const Values inputs = EdgesOf(*item).data;
    const Nodes sources = Sources(*item);
    if (std::ranges::any_of(inputs, [](Value input) { return IsLoopMerge(*input.node) && input.index == 1; })) {
      return Malformed(*item, "it reads a variable's value_index");
    }
    const bool repeats = IsLoopSwitch(*item) || OldOpOf(*item) == OldOp::kNextIteration;
    const bool follows_last = std::ranges::any_of(inputs, is_last) ||
                              std::ranges::any_of(sources, [&](const Node* source) { return tail.contains(source); });
    if (IsLoopMerge(*item)) {
      (OnlyCarries(*item) ? loop.carriers : loop.variables).push_back(item);
    } else if (follows_last && OldOpOf(*item) != OldOp::kControlTrigger) {
      if (repeats || item == loop.condition) return Malformed(*item, "it needs a variable's last value");
      tail.insert(item);
    } else if (repeats || std::ranges::any_of(sources, [&](const Node* source) { return body.contains(source); })) {
      body.insert(item);
    } else {
      loop.header.push_back(item);
    }
  }
  if (loop.condition == nullptr) return Malformed(*loop.exits[0], "there is no LoopCond");
  if (body.contains(loop.condition)) return Malformed(*loop.condition, "it depends on the loop's body");
  for (const Node* exit : loop.exits) {
    if (!is_last(exit->inputs()[0]))
      return Malformed(*exit, "it must follow the first output of a loop variable's Switch");
  }
  HR_ASSIGN_OR_RETURN(loop.body, WithHeader(items, {}, body));
  HR_ASSIGN_OR_RETURN(loop.tail, WithHeader(items, loop.exits, tail));
  return absl::OkStatus();
}

// A part of a loop's items, with the others that it or the `readers` read, which it computes again.
absl::StatusOr<Nodes> Frames::WithHeader(const Nodes& items, const Nodes& readers,
                                         const absl::flat_hash_set<const Node*>& part) const {
  absl::flat_hash_set<const Node*> read;
  for (const Node* reader : readers) read.insert(reader->inputs()[0].node);
  Nodes whole;
  for (auto place = items.rbegin(); place != items.rend(); ++place) {
    const Node& item = **place;
    if (IsLoopMerge(item) || (!part.contains(&item) && !read.contains(&item))) continue;
    const OpRecord* op = OpOf(item);
    if (!part.contains(&item) && op != nullptr && op->stateful && !op->reads_variable && !op->is_old_flow) {
      return Malformed(item, "it has state, and is read both before and after the loop's test");
    }
    whole.push_back(&item);
    Values inputs = EdgesOf(item).data;
    if (IsLoopSwitch(item)) inputs.pop_back();
    for (const Value input : inputs) {
      const OldLoop* inner = LoopBehind(*input.node);
      read.insert(inner != nullptr ? inner->exits[0] : input.node);
    }
  }
  std::ranges::reverse(whole);
  return whole;
}

}  // namespace hr
