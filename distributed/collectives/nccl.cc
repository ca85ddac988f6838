#include "distributed/collectives/nccl.h"

#include <thread>
#include <utility>

#include "distributed/collectives/library.h"
#include "session/environment.h"

namespace hr::collectives {
namespace {

absl::StatusOr<NcclCalls> LoadCalls(const std::string& path) {
  Library library(path.c_str());
  if (!library.is_loaded()) return absl::NotFoundError(absl::StrCat("cannot load NCCL: ", dlerror()));
  NcclCalls calls = {};
  library.Find(calls.get_version, "ncclGetVersion");
  library.Find(calls.get_error_string, "ncclGetErrorString");
  library.Find(calls.get_last_error, "ncclGetLastError");
  library.Find(calls.get_unique_id, "ncclGetUniqueId");
  library.Find(calls.comm_init_rank_config, "ncclCommInitRankConfig");
  library.Find(calls.comm_get_async_error, "ncclCommGetAsyncError");
  library.Find(calls.comm_abort, "ncclCommAbort");
  library.Find(calls.all_reduce, "ncclAllReduce");
  library.Find(calls.broadcast, "ncclBroadcast");
  int version = 0;
  if (library.missing() == nullptr) calls.get_version(&version);
  if (version < NcclCalls::kOldestVersion) return absl::NotFoundError(path + " is not NCCL 2.14 or later");
  return calls;
}

NcclCalls::Type TypeOf(DType dtype) {
  return dtype == kFloat    ? NcclCalls::kFloat
         : dtype == kDouble ? NcclCalls::kDouble
         : dtype == kInt32  ? NcclCalls::kInt32
                            : NcclCalls::kInt64;
}

NcclCalls::Reduction ReductionOf(Kind kind) {
  return kind == Kind::kSum    ? NcclCalls::kSum
         : kind == Kind::kMean ? NcclCalls::kMean
         : kind == Kind::kMin  ? NcclCalls::kMin
                               : NcclCalls::kMax;
}

}  // namespace

absl::StatusOr<Nccl*> Nccl::Load() {
  if (NumberFromEnvironment("HEADRACE_NCCL", 1) == 0) return nullptr;
  const std::string chosen = TextFromEnvironment("HEADRACE_NCCL_LIBRARY");
  if (chosen.empty() && !Library("libcuda.so.1").is_loaded()) return nullptr;
  const absl::StatusOr<NcclCalls> calls = LoadCalls(chosen.empty() ? "libnccl.so.2" : chosen);
  if (calls.ok()) return new Nccl(*calls, !chosen.empty());
  if (chosen.empty()) return nullptr;
  return Annotate(calls.status(), "HEADRACE_NCCL_LIBRARY");
}

void Nccl::Note(NcclCalls::Result result) {
  if (result == NcclCalls::kSuccess || result == NcclCalls::kInProgress || !failure_.ok()) return;
  failure_ = absl::UnavailableError(absl::StrCat("NCCL failed: ", calls_.get_error_string(result), " (",
                                                 absl::NullSafeStringView(calls_.get_last_error(nullptr)),
                                                 "). HEADRACE_NCCL=0 does without it"));
}

absl::StatusOr<NcclCalls::Id> Nccl::NewId() {
  NcclCalls::Id id = {};
  const NcclCalls::Result result = calls_.get_unique_id(&id);
  const std::lock_guard lock(mutex_);
  Note(result);
  HR_RETURN_IF_ERROR(failure_);
  return id;
}

bool Nccl::Knows(const Gpus& gpus) {
  const std::lock_guard lock(mutex_);
  return communicators_.contains(gpus);
}

absl::Status Nccl::Connect(const Gpus& gpus, const NcclCalls::Id& id, int rank) {
  const std::lock_guard lock(mutex_);
  HR_RETURN_IF_ERROR(failure_);
  NcclCalls::Config config;
  Note(calls_.comm_init_rank_config(&communicators_[gpus], static_cast<int>(gpus.size()), id, rank, &config));
  return failure_;
}

absl::StatusOr<bool> Nccl::IsIdle(const Gpus& gpus) {
  const std::lock_guard lock(mutex_);
  NcclCalls::Result state = NcclCalls::kSuccess;
  if (failure_.ok()) Note(calls_.comm_get_async_error(communicators_.at(gpus), &state));
  Note(state);
  HR_RETURN_IF_ERROR(failure_);
  return state == NcclCalls::kSuccess;
}

void Nccl::Start(const Gpus& gpus, Kind kind, const Tensor& buffer, void* stream) {
  if (const std::lock_guard lock(mutex_); failure_.ok()) {
    const NcclCalls::Handle comm = communicators_.at(gpus);
    void* data = buffer.raw();
    Note(kind == Kind::kBroadcast
             ? calls_.broadcast(data, data, buffer.num_bytes(), NcclCalls::kUint8, /*root=*/0, comm, stream)
             : calls_.all_reduce(data, data, buffer.num_elements(), TypeOf(buffer.dtype()), ReductionOf(kind), comm,
                                 stream));
  }
  // Until then, what comes next on the stream could overtake it.
  while (!IsIdle(gpus).value_or(true)) std::this_thread::sleep_for(std::chrono::microseconds(20));
}

void Nccl::Abort(const absl::Status& cause) {
  const std::lock_guard lock(mutex_);
  failure_.Update(cause);
  for (const auto& [gpus, comm] : std::exchange(communicators_, {})) {
    if (comm != nullptr) std::thread(calls_.comm_abort, comm).detach();  // it waits for the GPU
  }
}

}  // namespace hr::collectives
