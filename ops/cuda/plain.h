// The routines that need no library: the hand-written kernels, and those that are made of CUB.
#pragma once

#include <algorithm>

#include "core/memory.h"
#include "ops/cuda/kernels.h"
#include "ops/cuda/lane.h"
#include "ops/gpu/jobs.h"

namespace hr::cuda {

// For `count` items of `length` elements each.
Team ChooseTeam(int64_t count, int64_t length);
Chunks ChooseChunks(int64_t rows, int64_t width);

// The job's own Run, for every `step`th item.
template <class Job>
absl::StatusOr<Routine> Plain(const Job& job, int64_t step = 1) {
  Team team = Team::kThread;
  if constexpr (gpu::ForTeams<Job>) team = ChooseTeam(job.count(), job.length());
  const void* entry = EntryOf<Job>(job.dtype, team);
  if (entry == nullptr) return absl::UnimplementedError(absl::StrCat("it has no GPU kernel for ", job.dtype));
  HR_RETURN_IF_ERROR(Preload(entry));
  return Routine([=](const Lane& lane, Pointers pointers, void*) {
    HR_CHECK(pointers.size() <= gpu::Args::kMost);
    Job own = job;
    gpu::Args args = {};
    std::ranges::copy(pointers, args.pointers);
    int64_t count = job.count(), own_step = step;
    void* parameters[] = {&own, &args, &count, &own_step};
    return lane.Launch(entry, CeilDiv(count, step) * static_cast<int>(team), parameters);
  });
}

absl::StatusOr<Routine> ScanRoutine(const gpu::Scan& job);
absl::StatusOr<Routine> SortRoutine(const gpu::Sort& job);

}  // namespace hr::cuda
