// TensorFlow 1's control flow. A Switch sends its value out of one of two ports, and the other is dead, as is whatever
// reads it, up to a Merge. A loop is a frame that values Enter and Exit, with a cycle from NextIteration back to a
// Merge.
//
// The graph holds these nodes as they were imported. They never run: see graph/raise.h.
#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "graph/graph.h"

namespace hr {

enum class OldOp : uint8_t { kNone, kSwitch, kMerge, kEnter, kExit, kNextIteration, kLoopCond, kControlTrigger };

// The forms for refs count as the plain ones.
OldOp OldOpOf(const Node& node);

// Whether it is the Merge or the Switch of a loop variable, and not of a branch.
bool IsLoopMerge(const Node& node);
bool IsLoopSwitch(const Node& node);

// The tensor of which this one is a mere copy, so that two Switches can be seen to agree.
Value Original(Value value, absl::FunctionRef<bool(Value)> stop);

}  // namespace hr
