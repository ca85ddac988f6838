// Cuts a list of guarded items into the stages of a structured program.
#pragma once

#include <optional>
#include <vector>

#include "graph/guards.h"

namespace hr {

// One item that simply runs, or several that make up an If.
struct GuardedStage {
  std::optional<Literal> test;  // that the If's predicate is true
  Nodes items;                  // of both sides; a Merge may belong to each
};

// `items` run where `known` holds, and none contradicts it. Each of a program's conds usually becomes one stage. One
// that cannot, such as a branch together with its gradient, becomes several on the same predicate.
absl::StatusOr<std::vector<GuardedStage>> CutIntoStages(const Nodes& items, const Guard& known, const Frames& frames,
                                                        const Guards& guards);

// The input that a Merge passes on where `known` holds, if that is settled.
std::optional<int> TakenInput(const Node& merge, const Guard& known, const Guards& guards);

}  // namespace hr
