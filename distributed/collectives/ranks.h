// This process's place among the ranks, and its queue of collectives.
//
// A thread of its own sends the heartbeats, and moves the collectives on while the session computes. A thread that
// waits for one takes that work over. A second thread runs their errands on GPUs. The first failure is final, and
// reaches all ranks: after it their variables may differ.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <optional>

#include "core/stop.h"
#include "distributed/collectives/collective.h"
#include "distributed/collectives/watch.h"

namespace hr::collectives {

// Thread-safe.
class Ranks {
 public:
  // The one object, which is never destroyed.
  static Ranks& Get();

  // Waits for all ranks to do the same. From then on, an exit with status 0 waits for them all to exit too.
  // The first call's `timeout` is also that of the Watch.
  absl::Status Join(Clock::duration timeout, Stop& stop);
  // These three need a Join that succeeded.
  int rank() const { return mpi_.rank; }
  int size() const { return mpi_.size; }
  Nccl* nccl() const { return nccl_; }  // may be null

  // It makes the collective, for the number of ranks. Never waits for another rank.
  absl::StatusOr<std::shared_ptr<Collective>> Start(
      absl::FunctionRef<absl::StatusOr<std::shared_ptr<Collective>>(int)> make);
  // Waits for as long as the other ranks are alive. To stop it is a failure.
  absl::Status Await(Collective& collective, Stop& stop);

 private:
  enum class Phase { kApart, kJoining, kJoined, kFinalizing, kOver };

  void Serve();
  void RunErrands();
  void Advance();
  void Tick();
  void Leave(int exit_status);
  absl::Status Raise();
  std::string Holdup(const Collective& collective) const;

  std::mutex mutex_;  // guards all below, and the calls of MPI
  std::condition_variable changed_, has_errand_;
  std::once_flag errands_started_;
  std::atomic<pid_t> process_ = 0;  // that joined: a forked child has no thread, and must leave MPI alone
  Phase phase_ = Phase::kApart;
  Clock::duration timeout_ = {};
  Mpi mpi_ = {};
  Nccl* nccl_ = nullptr;
  std::unique_ptr<Watch> watch_;
  absl::Status failure_;
  bool raised_ = false;
  std::deque<std::shared_ptr<Collective>> queue_;  // those that are not complete
  int64_t started_ = 0;
  int waiters_ = 0;
  std::optional<int> exit_status_;
};

}  // namespace hr::collectives
