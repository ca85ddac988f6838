// A thread for each job at once. Steps wait for each other's tensors, so a fixed number could deadlock.
#pragma once

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>

#include "absl/functional/any_invocable.h"
#include "absl/status/status.h"

namespace hr::distributed {

// Thread-safe. A thread that has been idle for a while ends.
class Threads {
 public:
  // Fails if the system has no more threads, or after Join.
  absl::Status Start(absl::AnyInvocable<void()> job);
  // Waits for the jobs under way.
  void Join();

 private:
  struct State {
    std::mutex mutex;
    std::condition_variable wanted, ended;
    std::deque<absl::AnyInvocable<void()>> jobs;
    int threads = 0;
    int idle = 0;
    bool is_joining = false;
  };

  static void Work(const std::shared_ptr<State>& state);

  std::shared_ptr<State> state_ = std::make_shared<State>();
};

}  // namespace hr::distributed
