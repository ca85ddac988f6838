#include "session/fuse.h"

#include <algorithm>

#include "graph/op_record.h"
#include "graph/pointwise_program.h"

namespace hr {
namespace {

// Longer programs need so many registers that their tiles become small.
constexpr int kLongestFused = 96;
static_assert(kLongestFused <= PointwiseProgram::kMaxLength);

constexpr int kNoReader = -1;
constexpr int kManyReaders = -2;  // in different groups, or outside the program

struct Cluster {
  std::vector<const Node*> members;  // the last to run comes first
  int length = kLongestFused;        // of its program; full unless it may grow
  const Node* head = nullptr;

  const Shape& shape() const { return members[0]->output().shape(); }
};

// Fusing such a value would compute it again for every element that it is broadcast to.
bool IsBroadcast(const Shape& part, const Shape& whole) {
  if (!part.has_rank() || !whole.has_rank()) return false;
  for (int axis = -whole.rank(); axis < 0; ++axis) {
    if ((axis < -part.rank() || part[axis] == 1) && whole[axis] != 1) return true;
  }
  return false;
}

// The length of the node's program, or kLongestFused if it must be a step of its own. One that can fail must, so
// that its error names the right node.
int FusedLength(const Node& node) {
  if (!OpOf(node)->pointwise || OpOf(node)->stateful) return kLongestFused;
  const PointwiseProgram program = PointwiseProgram::Of(node);
  return program.CanFail() ? kLongestFused : std::min<int>(kLongestFused, std::ssize(program.code));
}

bool CanHead(const Node& node, const Cluster& group) {
  const DType dtype = node.output().dtype();
  return OpOf(node)->takes_epilogue && group.head == nullptr && group.length < kLongestFused &&
         dtype == group.members[0]->output().dtype();
}

}  // namespace

std::vector<std::vector<const Node*>> Fuse(const Subgraph& graph) {
  std::vector<int> reader(graph.nodes.size(), kNoReader);  // by node: the one group that reads it
  for (const Value fetch : graph.fetches) reader[IdOf(*fetch.node)] = kManyReaders;

  std::vector<Cluster> groups;
  const std::vector<const Node*> nodes = graph.LiveNodes();
  for (auto place = nodes.rbegin(); place != nodes.rend(); ++place) {
    const Node& node = **place;
    const int length = FusedLength(node);
    int home = reader[IdOf(node)];
    Cluster* group = home >= 0 && !IsBroadcast(node.output().shape(), groups[home].shape()) ? &groups[home] : nullptr;
    if (group != nullptr && group->length + length < kLongestFused) {
      group->members.push_back(&node);
      group->length += length;
    } else if (group != nullptr && CanHead(node, *group)) {
      group->head = &node;
      home = kManyReaders;  // its inputs must be in memory
    } else {
      home = static_cast<int>(groups.size());
      groups.push_back({.members = {&node}, .length = length});
    }
    for (const Value input : node.inputs()) {
      int& known = reader[IdOf(*input.node)];
      known = known == kNoReader || known == home ? home : kManyReaders;
    }
  }

  std::vector<std::vector<const Node*>> result;
  for (auto group = groups.rbegin(); group != groups.rend(); ++group) {
    if (group->head != nullptr) group->members.push_back(group->head);
    result.emplace_back(group->members.rbegin(), group->members.rend());
  }
  return result;
}

}  // namespace hr
