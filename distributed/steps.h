// The steps under way on one task, and the tensors that have arrived for them.
#pragma once

#include <condition_variable>
#include <deque>
#include <map>
#include <memory>
#include <mutex>

#include "absl/container/flat_hash_map.h"
#include "distributed/connection.h"

namespace hr::distributed {

// Thread-safe.
class Step {
 public:
  void Deliver(int64_t key, Tensor tensor);
  // The tensors of one key come in the order in which they were sent.
  absl::StatusOr<Tensor> Receive(int64_t key, Stop& stop);
  void Abort();
  const Cancellation& cancellation() const { return cancellation_; }

 private:
  Cancellation cancellation_;
  std::mutex mutex_;
  std::condition_variable changed_;
  absl::flat_hash_map<int64_t, std::deque<Tensor>> arrived_;
};

// A tensor may arrive before the order to run its step does, or after the step has failed. Thread-safe.
class Steps {
 public:
  // Null if that step is under way already.
  std::shared_ptr<Step> Begin(uint64_t id);
  void End(uint64_t id, bool has_failed);
  void Deliver(uint64_t id, int64_t key, Tensor tensor);
  void Abort(uint64_t id);
  void AbortAll();

 private:
  struct Entry {
    std::shared_ptr<Step> step = std::make_shared<Step>();
    absl::Time expiry;  // of one that has not begun: its client may have vanished
  };

  void Sweep();

  std::mutex mutex_;
  absl::flat_hash_map<uint64_t, Entry> entries_;
  std::deque<uint64_t> failed_;  // the latest
  absl::Time swept_;
};

// What the `_Send` and `_Recv` nodes of a run on this thread use, for as long as it lives.
class RunningStep {
 public:
  using Peers = std::map<int, std::shared_ptr<Connection>>;

  RunningStep(uint64_t id, Step& step, const Peers& peers);
  RunningStep(const RunningStep&) = delete;
  ~RunningStep();

  const uint64_t id;
  Step& step;
  const Peers& peers;
};

}  // namespace hr::distributed
