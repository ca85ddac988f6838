// Dense linear algebra on batches of real or complex matrices, whose shapes have been checked. Each matrix is one task,
// and is worked on in double precision.
#pragma once

#include "graph/kernel.h"

namespace hr::cpu {

Kernel CholeskyKernel(const NodeContext& c);
Kernel InverseKernel(const NodeContext& c);
Kernel DeterminantKernel(const NodeContext& c);
Kernel LogDeterminantKernel(const NodeContext& c);
Kernel SolveKernel(const NodeContext& c);
Kernel TriangularSolveKernel(const NodeContext& c);
Kernel EigenvectorKernel(const NodeContext& c);
Kernel SvdKernel(const NodeContext& c);
Kernel QrKernel(const NodeContext& c);

}  // namespace hr::cpu
