// Limits how many requests are worked on at once, and how many may wait.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <mutex>
#include <utility>

#include "absl/functional/any_invocable.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace hr::serving {

// While there is a free slot, a job runs on the thread that brings it, which saves a small model two changes of thread.
// So a front end needs more threads than slots.
//
// Thread-safe. Its threads last as long as the process, and so must it.
class Executor {
 public:
  // It gets OK, or else kUnavailable, and must then only pass that on.
  using Job = absl::AnyInvocable<void(const absl::Status& admitted)>;

  Executor(int slots, int most_waiting) : slots_(slots), most_waiting_(most_waiting) {}

  int slots() const { return slots_; }
  // `bytes` gives the memory that the job holds, if it has to wait.
  void Submit(absl::FunctionRef<int64_t()> bytes, Job job);

 private:
  [[noreturn]] void Work();

  const int slots_;
  const size_t most_waiting_;

  std::mutex mutex_;
  std::condition_variable changed_;
  int running_ = 0;
  int threads_ = 0;
  std::deque<std::pair<int64_t, Job>> waiting_;
  int64_t waiting_bytes_ = 0;
};

}  // namespace hr::serving
