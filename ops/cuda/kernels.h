// All that nvcc compiles. It is kept apart from the engine's headers, which would only slow nvcc down.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

#include "core/dtype.h"

namespace hr::cuda {

// Of every kernel of ours, generated or not.
inline constexpr int kBlockThreads = 256;

// How many threads share an item.
enum class Team : int { kThread = 1, kWarp = 32, kBlock = kBlockThreads };

// The __global__ function that runs a hand-written kernel, or null if there is none for the type. Any grid will do.
// Its parameters are (Job, gpu::Args, int64_t count, int64_t step), and it does the items 0, step, ... below `count`.
template <class Job>
const void* EntryOf(DType dtype, Team team);

// A scan whose rows are cut into chunks, so that a block can take each.
struct Chunks {
  int64_t length, per_row;
};

// The same for a gpu::Scan with contiguous rows. Its parameters are (gpu::Scan, Chunks, x, result, totals). Without a
// result it finds the chunks' totals, which the launch with a result needs if a row has several chunks.
const void* ScanEntry(DType dtype);

// Does a gpu::Sort of no more than INT_MAX keys. As in CUB, a call without a workspace only gives its size.
cudaError_t SortRows(int rows, int width, int bits, void* const* args, void* workspace, size_t& workspace_bytes,
                     cudaStream_t stream);

}  // namespace hr::cuda
