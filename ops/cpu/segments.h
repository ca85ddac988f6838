// Reductions of the rows that share an id. Input 0 holds the rows, and input 1 their ids. Rows are combined in their
// order, whatever the number of threads.
#pragma once

#include "graph/kernel.h"
#include "ops/cpu/rows.h"

namespace hr::cpu {

// Rows with a negative id are dropped. A segment without rows gets the reduction's finite identity.
Kernel UnsortedSegmentKernel(const NodeContext& c, Reduction reduction);

// The ids must not descend, and the last one decides the size of the output, which the kernel allocates. A segment
// without rows gets 0, or 1 for a product.
Kernel SortedSegmentKernel(const NodeContext& c, Reduction reduction, bool mean);

}  // namespace hr::cpu
