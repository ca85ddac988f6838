#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>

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

}  // namespace hr
