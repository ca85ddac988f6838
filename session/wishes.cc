#include "session/wishes.h"

#include "absl/container/flat_hash_set.h"
#include "graph/op_record.h"

namespace hr {
namespace {

absl::StatusOr<Wish> OwnWish(const Node& node, const DeviceSet& devices, bool soft) {
  if (node.device().empty()) return Wish();
  const absl::StatusOr<DeviceName> wanted = DeviceName::Parse(node.device());
  HR_RETURN_IF_ERROR(Blame(node, wanted.status()));
  std::vector<Queue*> matching = devices.Matching(*wanted);
  HR_REQUIRE(!matching.empty() || soft, Label(node), ": cannot assign a device: it asks for '", node.device(),
             "', and ", devices.Describe(), ". Set allow_soft_placement to run it there.");
  if (matching.empty()) matching = devices.Matching({.type = wanted->type, .index = wanted->index});
  if (matching.empty()) matching = devices.Matching({.type = wanted->type});
  if (matching.empty() || wanted->type.empty()) return Wish();
  if (matching[0] == nullptr) return Wish{.kind = Wish::kHost, .asker = &node};
  return Wish{.kind = Wish::kGpu, .gpu = matching.size() == 1 ? matching[0] : nullptr, .asker = &node};
}

// The nodes that attr `_class` joins, which may have been pruned away.
class Groups {
 public:
  explicit Groups(const Graph& whole) : whole_(whole) {}

  void Add(const Node& first) {
    for (std::vector<const Node*> todo = {&first}; !todo.empty();) {
      const Node* node = todo.back();
      todo.pop_back();
      const auto* names = std::get_if<std::vector<std::string>>(node->FindAttr("_class"));
      if (names == nullptr || !visited_.insert(node).second) continue;
      for (const std::string_view name : *names) {
        const Node* other = name.starts_with("loc:@") ? GraphEditor::Lookup(whole_, name.substr(5)) : nullptr;
        if (other == nullptr) continue;
        const Node* leader = Leader(other);
        const Node* own = Leader(node);
        parents_[own] = leader;
        todo.push_back(other);
      }
    }
  }

  const std::vector<const Node*>& members() const { return members_; }

  const Node* Leader(const Node* node) {
    if (parents_.try_emplace(node, node).second) members_.push_back(node);
    while (parents_[node] != node) node = parents_[node] = parents_[parents_[node]];
    return node;
  }

 private:
  const Graph& whole_;
  absl::flat_hash_set<const Node*> visited_;
  absl::flat_hash_map<const Node*, const Node*> parents_;
  std::vector<const Node*> members_;
};

}  // namespace

absl::StatusOr<Wishes> Wishes::Find(const Subgraph& graph, const Graph& whole, const DeviceSet& devices, bool soft) {
  Wishes result;
  auto& wishes = result.wishes_;
  Groups groups(whole);
  for (const auto& node : graph.nodes) {
    if (OpOf(*node)->must_be_fed) continue;
    const Node& origin = GraphEditor::Origin(*node);
    HR_ASSIGN_OR_RETURN(const Wish wish, OwnWish(origin, devices, soft));
    if (wish.kind != Wish::kNone) wishes[&origin] = wish;
    if (!devices.gpus().empty()) groups.Add(origin);
  }

  absl::flat_hash_map<const Node*, Wish> joint;  // by leader
  for (const Node* member : groups.members()) {
    const Wish own = OwnWish(*member, devices, /*soft=*/true).value_or(Wish());
    Wish& all = joint[groups.Leader(member)];
    const bool clash = own.kind != Wish::kNone && all.kind != Wish::kNone &&
                       (own.kind != all.kind || (own.gpu != all.gpu && own.gpu != nullptr && all.gpu != nullptr));
    HR_REQUIRE(!clash || soft, "Cannot colocate ", Label(*member), ", which asks for '", member->device(), "', with ",
               Label(*all.asker), ", which asks for '", all.asker->device(),
               "'. Set allow_soft_placement to run both on the latter.");
    if (!clash && own.kind != Wish::kNone && all.gpu == nullptr) all = own;
  }
  for (const Node* member : groups.members()) {
    wishes[member] = joint[groups.Leader(member)];
    wishes[member].group = groups.Leader(member);
  }
  return result;
}

Wish Wishes::Of(const Node& node) const {
  const auto found = wishes_.find(&GraphEditor::Origin(node));
  return found != wishes_.end() ? found->second : Wish();
}

}  // namespace hr
