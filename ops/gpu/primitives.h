// What the ops' GPU kernels are made of. Those with a namesake in ops/cpu keep its contract.
#pragma once

#include "ops/cpu/copy.h"
#include "ops/cpu/reduce.h"
#include "ops/cpu/sliding.h"
#include "ops/gpu/launches.h"

namespace hr::gpu {

// The types that sums, products and extremes have kernels for.
inline constexpr DTypeSet kNumberTypes = {kFloat, kDouble, kInt32, kInt64};

// Pointwise programs: maps.cc.

// Applies Preparation::program, as the whole step or as the epilogue of what is in output 0. Without one, it does
// nothing.
void AddProgram(Launches& launches);
// Overwrites Given(0) with input 1, unless a kernel has failed.
absl::StatusOr<LaunchList> PrepareOverwrite(PrepareContext& c);

// Moving data: moves.cc.

// A null source gives zeros.
void AddCopy(Launches& launches, DType dtype, const Ints& sizes, Arg source, const cpu::Strided& from, Arg target,
             const cpu::Strided& to);
inline void AddZeros(Launches& launches, DType dtype, int64_t count, Arg target) {
  AddCopy(launches, dtype, {count}, kNull, {{0}}, target, {{1}});
}

// Whether indices of this shape, into a tensor of that one, are known to have no more coordinates than a kernel takes.
inline bool HasFewCoordinates(const Shape& indices, const Shape& whole) {
  return (whole.has_rank() && whole.rank() <= kMostAxes) ||
         (indices.rank() > 0 && indices.dim(-1).known() && indices[-1] <= kMostAxes);
}

// Input 1 holds indices of a coordinate for each of `limits`. `params` is [outer, limits..., width], and so many of its
// outer slices as are `per_batch` share their indices.
struct Gathering {
  Shape limits;
  int64_t width;
  int64_t outer = 1, per_batch = 1;
};
absl::StatusOr<LaunchList> PrepareGather(PrepareContext& c, Arg params, const Gathering& gathering);

// The rows that `count` indices name, in ascending order, and the position of each among the indices.
struct SortedRows {
  Arg keys, positions;
};
SortedRows AddSortedRows(Launches& launches, int input, int64_t count, const Shape& limits, FaultKind kind);

// Applies the rows of one input to the output, at the indices in another, which run along its first `depth` axes. It
// starts from `base`, or if that is null from the identity.
struct Scattering {
  Combine combine;
  int indices, updates;
  int depth = 1;
  Arg base = kNull;
  FaultKind fault = FaultKind::kIndex;
};
absl::StatusOr<Kernel> PrepareScatter(PrepareContext& c, const Scattering& scattering);

absl::StatusOr<Kernel> PrepareTopK(PrepareContext& c);

// Along axes: reductions.cc.

Combine CombineOf(cpu::Reduction reduction);
absl::StatusOr<Kernel> PrepareReduction(PrepareContext& c, cpu::Reduction reduction, const std::vector<bool>& reduced,
                                        bool mean);

// This or its namesake, for the kernel's device.
inline absl::StatusOr<Kernel> PrepareAnyReduction(PrepareContext& c, cpu::Reduction reduction,
                                                  const std::vector<bool>& reduced, bool mean) {
  return (QueueOf(c) != nullptr ? gpu::PrepareReduction : cpu::PrepareReduction)(c, reduction, reduced, mean);
}

// Products: products.cc. Inputs 0 and 1 are batches of matrices, which are broadcast.

// That of the session, or of the half type that both of these inputs were cast from.
Precision PrecisionOf(PrepareContext& c, int first, int second);
absl::StatusOr<Kernel> PrepareProduct(PrepareContext& c, bool flip_a, bool flip_b);

// Windows: windows.cc.

absl::StatusOr<Kernel> PrepareConvolution(PrepareContext& c, Convolution::Result result, const cpu::Sliding& sliding,
                                          int64_t groups, int64_t filters);
absl::StatusOr<Kernel> PreparePool(PrepareContext& c, const cpu::Sliding& sliding, bool average);
absl::StatusOr<Kernel> PreparePoolGradient(PrepareContext& c, const cpu::Sliding& sliding, cpu::PoolGradient kind);

// Random numbers: random.cc. The limits of integers, if there are any, are the last two inputs.

absl::StatusOr<Kernel> PrepareRandom(PrepareContext& c, Random::Kind kind, bool has_limits = false);

}  // namespace hr::gpu
