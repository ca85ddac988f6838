// A trait for ops that never look at an element.
#pragma once

#include "graph/op_record.h"

namespace hr {

// The type attrs declared so far that are not restricted may also be quantised types. An op that Rearranges or
// TakesHandles need not say so.
void TakesQuantized(Op& op);

}  // namespace hr
