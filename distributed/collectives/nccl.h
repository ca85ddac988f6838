// NCCL, which is loaded on demand, and its communicators.
//
// A communicator is made so that no call of NCCL's blocks. Whoever waits for it polls, and so can be stopped, and it
// can be aborted at any time, which also ends the kernels that wait for a lost rank.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "core/tensor.h"
#include "distributed/collectives/nccl_calls.h"
#include "distributed/collectives/terms.h"

namespace hr::collectives {

// Thread-safe, and never destroyed.
class Nccl {
 public:
  // Null if it is not to be used: it is switched off, or there is none or no driver. It starts nothing, so
  // CUDA_VISIBLE_DEVICES can still be set. Only a library that was asked for by its path can give an error.
  static absl::StatusOr<Nccl*> Load();

  // Whether it was asked for by its path. No other is given the addresses of a virtual device.
  bool was_chosen() const { return was_chosen_; }

  absl::StatusOr<NcclCalls::Id> NewId();

  // A communicator is known by the GPUs of the ranks.
  using Gpus = std::vector<uint64_t>;
  bool Knows(const Gpus& gpus);
  // Begins to make one, on the current GPU. It is ready once IsIdle says so.
  absl::Status Connect(const Gpus& gpus, const NcclCalls::Id& id, int rank);
  // Whether its last call has had its effect. The error is the first of any call, or why it was aborted.
  absl::StatusOr<bool> IsIdle(const Gpus& gpus);
  // Returns once the work is on the stream, or has failed. It works in place.
  void Start(const Gpus& gpus, Kind kind, const Tensor& buffer, void* stream);

  // Ends all communicators for good. It does not wait.
  void Abort(const absl::Status& cause);

 private:
  Nccl(const NcclCalls& calls, bool was_chosen) : calls_(calls), was_chosen_(was_chosen) {}

  // It needs the lock.
  void Note(NcclCalls::Result result);

  const NcclCalls calls_;
  const bool was_chosen_;
  std::mutex mutex_;
  std::map<Gpus, NcclCalls::Handle> communicators_;
  absl::Status failure_;
};

}  // namespace hr::collectives
