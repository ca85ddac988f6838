#include "core/stop.h"

namespace hr {

// Python answers only once it has its interpreter lock, which can take milliseconds.
constexpr std::chrono::milliseconds kBetweenQuestions(50);

Stop::Stop(absl::Duration timeout, const Cancellation* cancellation, const Cancellation* session_closed,
           const std::function<bool()>* interrupted)
    : timeout_(timeout), cancellation_(cancellation), session_closed_(session_closed), interrupted_(interrupted) {
  if (timeout != absl::InfiniteDuration()) start_ = Clock::now();
}

bool Stop::Poll() {
  if (!status_.ok()) return true;
  if (cancellation_ != nullptr && cancellation_->cancelled()) {
    status_ = absl::CancelledError("The run was cancelled");
  } else if (session_closed_ != nullptr && session_closed_->cancelled()) {
    status_ = absl::CancelledError("The session was closed");
  } else if (timeout_ != absl::InfiniteDuration() && absl::FromChrono(Clock::now() - start_) >= timeout_) {
    status_ = absl::DeadlineExceededError("The run passed its deadline of " + absl::FormatDuration(timeout_));
  } else if (interrupted_ != nullptr && Clock::now() >= next_question_) {
    const bool first = next_question_ == Clock::time_point();
    if (!first && (*interrupted_)()) status_ = absl::CancelledError("The run was interrupted");
    next_question_ = Clock::now() + kBetweenQuestions;
  }
  return !status_.ok();
}

}  // namespace hr
