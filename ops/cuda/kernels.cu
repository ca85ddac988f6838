#include "ops/cuda/kernels.h"

#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/util_ptx.cuh>
#include <cub/warp/warp_reduce.cuh>

#include "ops/cuda/samples.h"
#include "ops/gpu/move_kernels.h"
#include "ops/gpu/random_kernels.h"
#include "ops/gpu/window_kernels.h"

namespace hr::cuda {
namespace {

struct Thread : gpu::Alone {
  static constexpr int kSize = static_cast<int>(Team::kThread);
};

struct Warp {
  static constexpr int kSize = static_cast<int>(Team::kWarp);

  __device__ int lane() const { return threadIdx.x % kSize; }
  __device__ int lanes() const { return kSize; }

  template <class T, class Fn>
  __device__ T Join(T value, Fn fn) const {
    using Reduce = cub::WarpReduce<T>;
    __shared__ typename Reduce::TempStorage storage[kBlockThreads / kSize];
    const T joined = Reduce(storage[threadIdx.x / kSize]).Reduce(value, fn);
    __syncwarp();
    return cub::ShuffleIndex<kSize>(joined, /*src_lane=*/0, /*member_mask=*/0xFFFFFFFF);
  }
};

struct Block {
  static constexpr int kSize = static_cast<int>(Team::kBlock);

  __device__ int lane() const { return threadIdx.x; }
  __device__ int lanes() const { return kSize; }

  template <class T, class Fn>
  __device__ T Join(T value, Fn fn) const {
    using Reduce = cub::BlockReduce<T, kSize>;
    __shared__ typename Reduce::TempStorage storage;
    __shared__ T joined;
    value = Reduce(storage).Reduce(value, fn);
    if (threadIdx.x == 0) joined = value;
    __syncthreads();
    value = joined;
    __syncthreads();  // before the next call uses the shared memory
    return value;
  }
};

// All members of a team get the same items, so they reach each Join together.
template <class Job, class T, class Members>
__global__ void __launch_bounds__(kBlockThreads)
    RunItems(const __grid_constant__ Job job, const __grid_constant__ gpu::Args args, int64_t count, int64_t step) {
  constexpr int64_t kTeams = kBlockThreads / Members::kSize;
  const int64_t first = blockIdx.x * kTeams + threadIdx.x / Members::kSize;
  for (int64_t item = first * step; item < count; item += gridDim.x * kTeams * step) {
    if constexpr (gpu::ForTeams<Job>) {
      job.template Run<T>(args, item, Members());
    } else {
      job.template Run<T>(args, item);
    }
  }
}

// cub::DeviceScan would add floats in an order that changes from run to run.
template <class T>
__global__ void __launch_bounds__(kBlockThreads)
    ScanChunks(const gpu::Scan job, const Chunks chunks, const T* x, T* result, T* totals) {
  using Scan = cub::BlockScan<T, kBlockThreads>;
  __shared__ typename Scan::TempStorage storage;
  for (int64_t chunk = blockIdx.x; chunk < job.outer * chunks.per_row; chunk += gridDim.x) {
    const int64_t row = chunk / chunks.per_row, begin = chunk % chunks.per_row * chunks.length;
    const int64_t end = gpu::scalar::Min(begin + chunks.length, job.width);
    T carry = job.combiner.Identity<T>();
    for (int64_t i = row * chunks.per_row; result != nullptr && i < chunk; ++i) carry = job.combiner(carry, totals[i]);
    for (int64_t tile = begin; tile < end; tile += kBlockThreads) {
      const int64_t i = tile + threadIdx.x, at = row * job.width + (job.reverse ? job.width - 1 - i : i);
      const T own = i < end ? x[at] : job.combiner.Identity<T>();
      T before, total;
      Scan(storage).ExclusiveScan(own, before, carry, job.combiner, total);
      __syncthreads();
      if (result != nullptr && i < end) result[at] = job.exclusive ? before : job.combiner(before, own);
      carry = job.combiner(carry, total);
    }
    if (result == nullptr && threadIdx.x == 0) totals[chunk] = carry;
  }
}

template <class Job, class T>
const void* EntryFor(Team team) {
  if constexpr (gpu::ForTeams<Job>) {
    if (team == Team::kWarp) return reinterpret_cast<const void*>(RunItems<Job, T, Warp>);
    if (team == Team::kBlock) return reinterpret_cast<const void*>(RunItems<Job, T, Block>);
  }
  return reinterpret_cast<const void*>(RunItems<Job, T, Thread>);
}

}  // namespace

template <class Job>
const void* EntryOf(DType dtype, Team team) {
  const void* entry = nullptr;
  Job::Types::Choose(dtype, [&]<class T>() { entry = EntryFor<Job, T>(team); });
  return entry;
}

const void* ScanEntry(DType dtype) {
  const void* entry = nullptr;
  gpu::Scan::Types::Choose(dtype, [&]<class T>() { entry = reinterpret_cast<const void*>(ScanChunks<T>); });
  return entry;
}

// A job that is missing here does not link.
#define HR_ENTRY(Job) template const void* EntryOf<Job>(DType, Team)
HR_ENTRY(gpu::Copy);
HR_ENTRY(gpu::Gather);
HR_ENTRY(gpu::RowKeys);
HR_ENTRY(gpu::Scatter);
HR_ENTRY(gpu::OneHot);
HR_ENTRY(gpu::RankKeys);
HR_ENTRY(gpu::TakeFirst);
HR_ENTRY(gpu::Reduce);
HR_ENTRY(gpu::FindExtreme);
HR_ENTRY(gpu::Scan);
HR_ENTRY(gpu::Softmax);
HR_ENTRY(gpu::CrossEntropy);
HR_ENTRY(gpu::LayerNorm);
HR_ENTRY(gpu::Product);
HR_ENTRY(gpu::Attention);
HR_ENTRY(gpu::Convolution);
HR_ENTRY(gpu::Pool);
HR_ENTRY(gpu::PoolGradient);
HR_ENTRY(gpu::Range);
HR_ENTRY(gpu::Random);
HR_ENTRY(Sample);
HR_ENTRY(Compare);

}  // namespace hr::cuda
