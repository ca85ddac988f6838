#include "graph/stages.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "graph/editor.h"
#include "graph/old_flow.h"

namespace hr {
namespace {

// The first predicate that must be tested before the item can run.
std::optional<Literal> FirstTest(const Node& item, const Guard& known, const Guards& guards) {
  std::optional<Literal> first = guards.Of(item).FirstOpen(known);
  // The Merge of a cond joins its If. Any other is left to try its inputs.
  if (!first && OldOpOf(item) == OldOp::kMerge && !guards.Of(item.output()).FirstOpen(known) &&
      !TakenInput(item, known, guards)) {
    for (const Value input : item.inputs()) {
      const Guard guard = guards.Of(input);
      const std::optional<Literal> open = guard.Contradicts(known) ? std::nullopt : guard.FirstOpen(known);
      if (open && (!first || *open < *first)) first = open;
    }
  }
  return first ? std::optional(*first | 1) : std::nullopt;
}

// Works from the last item back, so that a branch takes in all that only it needs.
class Cutter {
 public:
  Cutter(const Nodes& items, const Guard& known, const Frames& frames, const Guards& guards) : facts_(items.size()) {
    absl::flat_hash_map<const Node*, int> places;
    for (int i = 0; i < items.size(); ++i) {
      places[items[i]] = i;
      facts_[i] = {.item = items[i], .test = FirstTest(*items[i], known, guards), .group = i};
    }
    for (int i = 0; i < items.size(); ++i) {
      for (const Node* source : frames.Sources(*items[i])) {
        const auto place = places.find(source);
        if (place == places.end()) continue;
        facts_[i].sources.push_back(place->second);
        ++facts_[place->second].readers;
        // A Merge ends a cond, and what reads it begins another.
        if (facts_[i].test && facts_[i].test == facts_[place->second].test && guards.Of(*source).FirstOpen(known)) {
          facts_[Group(i)].group = Group(place->second);
        }
      }
    }
  }

  absl::StatusOr<std::vector<GuardedStage>> Run() {
    for (int i = 0; i < facts_.size(); ++i) {
      if (facts_[i].readers == 0) Release(i);
    }
    std::vector<GuardedStage> stages;
    while (!plain_.empty() || !guarded_.empty()) {
      GuardedStage& stage = stages.emplace_back();
      if (!plain_.empty()) {
        Take(plain_.extract(std::prev(plain_.end())).value(), stage);
        continue;
      }
      const int group = Group(guarded_.rbegin()->second);
      stage.test = facts_[group].test;
      for (std::set<int>& ready = by_group_[group]; !ready.empty();) {
        const int i = ready.extract(std::prev(ready.end())).value();
        guarded_.erase({IdOf(*facts_[i].item), i});
        Take(i, stage);
      }
      std::ranges::reverse(stage.items);
    }
    const auto stuck = std::ranges::find_if(facts_, [](const Facts& facts) { return facts.readers > 0; });
    HR_REQUIRE(stuck == facts_.end(), Label(*stuck->item), " leads into a malformed loop, which needs its own result");
    std::ranges::reverse(stages);
    return stages;
  }

 private:
  struct Facts {
    const Node* item = nullptr;
    std::optional<Literal> test;
    int group = 0;  // leads to the first of the connected items that have this test
    std::vector<int> sources;
    int readers = 0;  // that are in no stage yet
  };

  int Group(int i) {
    while (facts_[i].group != i) i = facts_[i].group = facts_[facts_[i].group].group;
    return i;
  }

  void Release(int i) {
    if (!facts_[i].test) {
      plain_.insert(i);
      return;
    }
    guarded_.emplace(IdOf(*facts_[i].item), i);
    by_group_[Group(i)].insert(i);
  }

  void Take(int i, GuardedStage& stage) {
    stage.items.push_back(facts_[i].item);
    for (const int source : facts_[i].sources) {
      if (--facts_[source].readers == 0) Release(source);
    }
  }

  std::vector<Facts> facts_;
  // What is ready. Of the guarded items the newest goes first, since a file has each cond's nodes side by side.
  std::set<int> plain_;
  std::set<std::pair<int, int>> guarded_;
  std::map<int, std::set<int>> by_group_;
};

}  // namespace

std::optional<int> TakenInput(const Node& merge, const Guard& known, const Guards& guards) {
  for (int i = 0; i < merge.inputs().size(); ++i) {
    const Guard guard = guards.Of(merge.inputs()[i]);
    if (!guard.never && !guard.FirstOpen(known)) return i;
  }
  return std::nullopt;
}

absl::StatusOr<std::vector<GuardedStage>> CutIntoStages(const Nodes& items, const Guard& known, const Frames& frames,
                                                        const Guards& guards) {
  return Cutter(items, known, frames, guards).Run();
}

}  // namespace hr
