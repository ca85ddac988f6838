// Decides whether a run must end early. Only the thread that started the run may use it.
#pragma once

#include <chrono>
#include <functional>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "core/cancellation.h"

namespace hr {

class Stop {
 public:
  Stop() = default;  // never stops
  // The pointers may be null, and must otherwise outlive this object.
  Stop(absl::Duration timeout, const Cancellation* cancellation, const Cancellation* session_closed,
       const std::function<bool()>* interrupted);

  // Whether to stop. It reads the clock, so call it every few microseconds at most. Once true, it stays true.
  bool Poll();
  // Why Poll() returned true; OK until it has.
  const absl::Status& status() const { return status_; }

 private:
  using Clock = std::chrono::steady_clock;

  absl::Duration timeout_ = absl::InfiniteDuration();
  const Cancellation* cancellation_ = nullptr;
  const Cancellation* session_closed_ = nullptr;
  const std::function<bool()>* interrupted_ = nullptr;
  Clock::time_point start_;
  Clock::time_point next_question_;
  absl::Status status_;
};

}  // namespace hr
