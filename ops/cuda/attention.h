// Attention as several routines, which pass their results on through the workspace.
#pragma once

#include "absl/functional/function_ref.h"
#include "ops/cuda/lane.h"
#include "ops/gpu/jobs.h"

namespace hr::cuda {

using CompileJob = absl::FunctionRef<absl::StatusOr<Routine>(const gpu::Job&)>;

// Converts the operands to the half type of the job's precision, starts `fused` on them, and converts its result back.
// For what `fused` takes, see DescribeAttention.
absl::StatusOr<Routine> AttentionInHalves(const gpu::Attention& job, const Routine& fused, CompileJob compile);

// Two products with a softmax between them, for what cuDNN does not take. All the scores are in memory at once.
absl::StatusOr<Routine> AttentionByProducts(const gpu::Attention& job, CompileJob compile);

}  // namespace hr::cuda
