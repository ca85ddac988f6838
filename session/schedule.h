#pragma once

#include "session/program.h"

namespace hr {

// Moves the steps that boil large tensors down, such as the gradients of weights, up to where those tensors are made.
// They are then still in the cache, and die sooner. No step passes a stateful one.
void Schedule(Program& program);

}  // namespace hr
