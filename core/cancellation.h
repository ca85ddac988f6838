#pragma once

#include <atomic>

namespace hr {

// Lets one thread, or a signal handler, stop the runs that were given this object. It cannot be undone.
class Cancellation {
 public:
  void Cancel() { cancelled_.store(true, std::memory_order_relaxed); }
  bool cancelled() const { return cancelled_.load(std::memory_order_relaxed); }

 private:
  std::atomic<bool> cancelled_ = false;
};

}  // namespace hr
