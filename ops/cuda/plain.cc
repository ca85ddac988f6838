#include "ops/cuda/plain.h"

#include <array>
#include <climits>

namespace hr::cuda {
namespace {

// About so many blocks keep a large card busy.
constexpr int64_t kBusyBlocks = 512;

}  // namespace

Team ChooseTeam(int64_t count, int64_t length) {
  if (length <= 4 || (length <= 16 && count >= kBusyBlocks * kBlockThreads)) return Team::kThread;
  return length >= 4096 || (length >= 512 && count <= 2 * kBusyBlocks) ? Team::kBlock : Team::kWarp;
}

Chunks ChooseChunks(int64_t rows, int64_t width) {
  constexpr int64_t kShortest = 16 * kBlockThreads;  // that is worth a second launch
  const int64_t length = std::max(kShortest, RoundUp(CeilDiv(width, CeilDiv(kBusyBlocks, rows)), kBlockThreads));
  return {length, CeilDiv(width, length)};
}

absl::StatusOr<Routine> ScanRoutine(const gpu::Scan& job) {
  const void* entry = ScanEntry(job.dtype);
  if (job.inner != 1 || job.width < kBlockThreads / 2 || entry == nullptr) return Plain(job);
  HR_RETURN_IF_ERROR(Preload(entry));
  const Chunks chunks = ChooseChunks(job.outer, job.width);
  const int64_t blocks = job.outer * chunks.per_row;
  const auto start = [=](const Lane& lane, Pointers args, void* totals) {
    const auto pass = [&](void* result) {
      gpu::Scan own = job;
      Chunks own_chunks = chunks;
      void* x = args[0];
      void* parameters[] = {&own, &own_chunks, static_cast<void*>(&x), static_cast<void*>(&result),
                            static_cast<void*>(&totals)};
      return lane.Launch(entry, blocks * kBlockThreads, parameters);
    };
    if (chunks.per_row > 1) HR_RETURN_IF_ERROR(pass(nullptr));
    return pass(args[1]);
  };
  return Routine(start, chunks.per_row > 1 ? blocks * SizeOf(job.dtype) : 0);
}

absl::StatusOr<Routine> SortRoutine(const gpu::Sort& job) {
  if (job.rows * job.width > INT_MAX) {
    return absl::UnimplementedError(absl::StrCat("a GPU sorts at most ", INT_MAX, " keys, not ", job.rows * job.width));
  }
  const auto sort = [job](void* const* args, void* workspace, size_t& bytes, cudaStream_t stream) {
    return Check(SortRows(job.rows, job.width, std::max(job.bits, 1), args, workspace, bytes, stream), "CUB's sort");
  };
  size_t needed = 0;
  HR_RETURN_IF_ERROR(sort(std::array<void*, 4>().data(), nullptr, needed, nullptr));
  needed = std::max<size_t>(needed, 1);  // without a workspace it would do nothing
  const auto start = [sort, needed](const Lane& lane, Pointers args, void* workspace) {
    size_t bytes = needed;
    return sort(args.data(), workspace, bytes, lane.stream());
  };
  return Routine(start, needed);
}

}  // namespace hr::cuda
