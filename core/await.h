#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "core/status.h"
#include "core/stop.h"

namespace hr {

// Waits on a condition variable, and looks at `stop` every few milliseconds, without the lock: that may run Python.
template <class Done>
absl::Status Await(std::condition_variable& changed, std::unique_lock<std::mutex>& lock, Stop& stop, Done done) {
  while (!changed.wait_for(lock, std::chrono::milliseconds(10), done)) {
    lock.unlock();
    const bool is_stopped = stop.Poll();
    lock.lock();
    if (is_stopped) return stop.status();
  }
  return absl::OkStatus();
}

// Asks `done` until it gives true or an error. Most waits are short, and waking from sleep would take as long as they
// do.
template <class Done>
absl::Status PollUntil(Done done) {
  using namespace std::chrono_literals;
  for (const auto start = std::chrono::steady_clock::now();;) {
    HR_ASSIGN_OR_RETURN(const bool finished, done());
    if (finished) return absl::OkStatus();
    std::chrono::steady_clock::now() - start < 5ms ? std::this_thread::yield() : std::this_thread::sleep_for(20us);
  }
}

}  // namespace hr
