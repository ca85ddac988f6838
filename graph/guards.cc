#include "graph/guards.h"

#include <algorithm>

#include "graph/editor.h"
#include "graph/old_flow.h"

namespace hr {
namespace {

// A guard that holds just when either of these does, if there is one.
std::optional<Guard> Joined(const Guard& a, const Guard& b) {
  if (std::ranges::includes(b.literals, a.literals)) return a;
  if (std::ranges::includes(a.literals, b.literals)) return b;
  Guard common;
  std::ranges::set_intersection(a.literals, b.literals, std::back_inserter(common.literals));
  const size_t size = common.literals.size() + 1;
  if (a.literals.size() == size && b.literals.size() == size && a.Contradicts(b)) return common;
  return std::nullopt;
}

}  // namespace

void Guard::Add(Literal literal) {
  never |= Has(Opposite(literal));
  if (!Has(literal)) literals.insert(std::ranges::lower_bound(literals, literal), literal);
}

void Guard::Add(const Guard& other) {
  never |= other.never;
  for (const Literal literal : other.literals) Add(literal);
}

bool Guard::Contradicts(const Guard& known) const {
  return never || std::ranges::any_of(literals, [&](Literal literal) { return known.Has(Opposite(literal)); });
}

std::optional<Literal> Guard::FirstOpen(const Guard& known) const {
  const auto open = std::ranges::find_if_not(literals, [&](Literal literal) { return known.Has(literal); });
  return open != literals.end() ? std::optional(*open) : std::nullopt;
}

absl::Status Guards::Add(const Node& item) {
  Guard guard;
  const OldOp op = OldOpOf(item);
  if (op == OldOp::kMerge && !IsLoopMerge(item)) {
    guard = OfMerge(item);
  } else if (op != OldOp::kControlTrigger) {
    const Edges edges = frames_.EdgesOf(item);
    for (const Value input : edges.data) guard.Add(Of(input));
    for (const Node* control : edges.controls) {
      guard.Add(OldOpOf(*control) == OldOp::kMerge ? Of(control->output()) : Of(*control));
    }
  }
  HR_REQUIRE(guard.literals.size() < kDeepestGuard, Label(item), " is nested too deeply in branches");
  if (op == OldOp::kSwitch && !IsLoopSwitch(item)) {
    own_[&item] = WhenTrue(Original(item.inputs()[1], [&](Value value) { return demand_.IsFed(value); }));
  }
  const OldLoop* loop = frames_.LoopBehind(item);
  for (const Node* node : loop != nullptr ? loop->exits : Nodes{&item}) guards_[node] = guard;
  return absl::OkStatus();
}

Guard Guards::Of(const Node& item) const {
  const auto found = guards_.find(&item);
  return found != guards_.end() ? found->second : Guard();
}

Guard Guards::Of(Value value) const {
  if (demand_.IsFed(value)) return {};
  Guard guard = Of(*value.node);
  const bool merges = OldOpOf(*value.node) == OldOp::kMerge;
  if (const auto own = own_.find(value.node); own != own_.end() && !(merges && value.index == kIsAlive)) {
    guard.Add(!merges && value.index == 0 ? Opposite(own->second) : own->second);
  }
  return guard;
}

Literal Guards::WhenTrue(Value predicate) {
  const auto [number, is_new] = numbers_.try_emplace(predicate, std::ssize(predicates_));
  if (is_new) predicates_.push_back(predicate);
  return 2 * number->second + 1;
}

Guard Guards::OfMerge(const Node& merge) {
  std::vector<Guard> ways;
  for (const Value input : merge.inputs()) {
    Guard way = Of(input);
    if (way.never) continue;
    for (size_t i = ways.size(); i-- > 0;) {
      if (std::optional<Guard> both = Joined(ways[i], way)) {
        way = *std::move(both);
        ways.erase(ways.begin() + static_cast<int64_t>(i));
        i = ways.size();
      }
    }
    ways.push_back(std::move(way));
  }
  if (ways.empty()) return {.never = true};
  Guard common = ways[0];
  const auto is_missing = [&](Literal literal) {
    return std::ranges::any_of(ways, [&](const Guard& way) { return !way.Has(literal); });
  };
  common.literals.erase(std::ranges::remove_if(common.literals, is_missing).begin(), common.literals.end());
  if (ways.size() > 1) own_[&merge] = WhenTrue(merge.output(kIsAlive));
  return common;
}

}  // namespace hr
