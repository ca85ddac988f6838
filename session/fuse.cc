#include "session/fuse.h"

#include <algorithm>

#include "graph/op_record.h"
#include "graph/pointwise_program.h"
#include "session/notes.h"

namespace hr {
namespace {

// Longer programs need so many registers that their tiles become small.
constexpr int kLongestFused = 96;
static_assert(kLongestFused <= PointwiseProgram::kMaxLength);

constexpr int kMostRepeats = 4;

// Fusing such a value would compute it again for every element that it is broadcast to.
bool IsBroadcast(const Shape& part, const Shape& whole) {
  if (!part.has_rank() || !whole.has_rank()) return false;
  for (int axis = -whole.rank(); axis < 0; ++axis) {
    if ((axis < -part.rank() || part[axis] == 1) && whole[axis] != 1) return true;
  }
  return false;
}

struct Cluster {
  std::vector<const Node*> members;  // the last to run comes first
  int length = kLongestFused;        // of its program; full unless it may grow
  const Node* head = nullptr;

  bool Broadcasts(const Node& node) const {
    return members[0]->num_outputs() > 0 && IsBroadcast(node.output().shape(), members[0]->output().shape());
  }
};

struct Readers {
  absl::InlinedVector<int, kMostRepeats> groups;
  bool need_memory = false;      // one is a kernel or the caller, or they are too many
  const Node* kernel = nullptr;  // one that can take no other node in

  void Add(int group) {
    if (need_memory || std::ranges::count(groups, group) > 0) return;
    need_memory = groups.size() == kMostRepeats;
    if (!need_memory) groups.push_back(group);
  }
};

// Nothing if the node must be a step of its own. One that can fail must, so that its error names the right node.
std::optional<PointwiseProgram> FusibleProgram(const Node& node) {
  if (!OpOf(node)->pointwise || OpOf(node)->stateful) return std::nullopt;
  PointwiseProgram program = PointwiseProgram::Of(node);
  return program.CanFail() ? std::nullopt : std::optional(std::move(program));
}

bool IsOneCheapInstruction(const PointwiseProgram& program) {
  const Fn fn = program.code.back().fn;
  return (fn == Fn::kNeg || (fn >= Fn::kAdd && fn <= Fn::kMul)) &&
         std::ranges::count_if(program.code, [](const auto& instruction) { return instruction.fn > Fn::kNumber; }) == 1;
}

// The one input that is not a scalar, if there is just one.
std::optional<Value> OnlyTensor(const Node& node) {
  std::optional<Value> tensor;
  for (const Value input : node.inputs()) {
    if (input.shape().rank() == 0) continue;
    if (tensor && *tensor != input) return std::nullopt;
    tensor = input;
  }
  return tensor;
}

class Fuser {
 public:
  Fuser(const Subgraph& graph, bool repeat, Notes* notes)
      : repeat_(repeat),
        notes_(notes),
        fetches_(graph.fetches),
        readers_(graph.nodes.size()),
        reading_nodes_(graph.nodes.size()) {
    for (const Value fetch : graph.fetches) readers_[IdOf(*fetch.node)].need_memory = true;
    const std::vector<const Node*> nodes = graph.LiveNodes();
    std::vector<const Node*> last_reader(graph.nodes.size());
    for (const Node* node : nodes) {
      for (const Value input : node->inputs()) {
        reading_nodes_[IdOf(*input.node)] += std::exchange(last_reader[IdOf(*input.node)], node) != node;
      }
    }
    for (auto place = nodes.rbegin(); place != nodes.rend(); ++place) Visit(**place);
  }

  std::vector<std::vector<const Node*>> Groups() && {
    std::vector<std::vector<const Node*>> result;
    for (auto group = groups_.rbegin(); group != groups_.rend(); ++group) {
      if (group->head != nullptr) group->members.push_back(group->head);
      result.emplace_back(group->members.rbegin(), group->members.rend());
    }
    return result;
  }

 private:
  void Visit(const Node& node) {
    const std::optional<PointwiseProgram> program = FusibleProgram(node);
    const int length = program ? std::min<int>(kLongestFused, std::ssize(program->code)) : kLongestFused;
    Readers homes = readers_[IdOf(node)];
    const auto has_room = [&](int group) { return groups_[group].length + length < kLongestFused; };
    const auto broadcasts = [&](int group) { return groups_[group].Broadcasts(node); };
    const bool may_vanish =
        !homes.need_memory && !homes.groups.empty() && std::ranges::none_of(homes.groups, broadcasts);
    if (may_vanish && program && std::ranges::all_of(homes.groups, has_room) &&
        (homes.groups.size() == 1 || IsWorthRepeating(node, *program))) {
      for (const int group : homes.groups) {
        groups_[group].members.push_back(&node);
        groups_[group].length += length;
      }
    } else if (may_vanish && homes.groups.size() == 1 && CanHead(node, groups_[homes.groups[0]])) {
      groups_[homes.groups[0]].head = &node;
      homes.need_memory = true;
    } else {
      if (notes_ != nullptr && (OpOf(node)->pointwise || OpOf(node)->takes_epilogue))
        notes_->unfused[&node] = WhyApart(node, program.has_value(), homes);
      homes = {.groups = {static_cast<int>(groups_.size())}};
      groups_.push_back({.members = {&node}, .length = length});
    }
    for (const Value input : node.inputs()) {
      Readers& readers = readers_[IdOf(*input.node)];
      readers.need_memory |= homes.need_memory;
      if (!program) readers.kernel = &node;
      for (const int group : homes.groups) readers.Add(group);
    }
  }

  // Computing it for each reader is cheaper than keeping it, if what it is computed from is kept for others anyway. A
  // share in a variable is not to be held for longer, as a write would then have to copy it.
  bool IsWorthRepeating(const Node& node, const PointwiseProgram& program) const {
    const std::optional<Value> source = OnlyTensor(node);
    return repeat_ && IsOneCheapInstruction(program) && source && reading_nodes_[IdOf(*source->node)] > 1 &&
           !OpOf(*source->node)->holds_outputs;
  }

  std::string WhyApart(const Node& node, bool fusible, const Readers& readers) const {
    if (std::ranges::count(fetches_, &node, &Value::node) > 0)
      return "its result is fetched, or leaves its loop or branch";
    if (OpOf(node)->pointwise && !fusible) return "it can fail, and its error must name it";
    if (const Node* reader = readers.kernel)
      return Label(*reader) +
             (OpOf(*reader)->pointwise ? " reads its result, and can fail" : " reads its result, and is not pointwise");
    if (readers.groups.empty()) return "nothing reads its result";
    for (const int number : readers.groups) {
      const Cluster& group = groups_[number];
      if (group.Broadcasts(node))
        return Label(*group.members[0]) + " broadcasts its result, and would compute it many times";
    }
    if (readers.need_memory || readers.groups.size() > 1) return "several steps read its result";
    const Cluster& group = groups_[readers.groups[0]];
    if (fusible) return "the step that reads it is as long as one can be";
    return group.head != nullptr ? "the step that reads it already starts with " + Label(*group.head)
                                 : "the step that reads it gives another type, or is as long as one can be";
  }

  static bool CanHead(const Node& node, const Cluster& group) {
    return OpOf(node)->takes_epilogue && group.head == nullptr && group.length < kLongestFused &&
           node.output().dtype() == group.members[0]->output().dtype();
  }

  bool repeat_;
  Notes* notes_;
  const Values& fetches_;
  std::vector<Readers> readers_;    // by node
  std::vector<int> reading_nodes_;  // by node: how many there are
  std::vector<Cluster> groups_;     // the last to run comes first
};

}  // namespace

std::vector<std::vector<const Node*>> Fuse(const Subgraph& graph, bool repeat, Notes* notes) {
  return Fuser(graph, repeat, notes).Groups();
}

}  // namespace hr
