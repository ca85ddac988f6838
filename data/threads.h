// The threads on which pipelines work ahead.
//
// Nobody ever joins one, since it may be in Python code that never returns. It owns a share in all that it uses, its
// session included, and ends by itself once it is cancelled. Before a fork, and for good when the process exits, the
// threads halt at a point where they hold none of the engine's locks.
#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>

#include "absl/functional/any_invocable.h"
#include "absl/functional/function_ref.h"
#include "core/stop.h"
#include "graph/resources.h"
#include "session/running.h"

namespace hr::data {

// For whom a pipeline runs. It does not keep them alive.
class Patron {
 public:
  // That of the calling thread.
  static absl::StatusOr<Patron> Current();

  // These are for a thread that runs in the session.
  SessionState& session() const { return *state_; }
  // What belongs to one client alone, as its iterators do.
  Resources& own() const { return *own_; }

  // `work` runs in the session.
  absl::Status StartThread(absl::AnyInvocable<void()> work) const;

 private:
  std::weak_ptr<SessionState> session_;
  std::weak_ptr<Resources> client_;
  SessionState* state_ = nullptr;
  Resources* own_ = nullptr;
};

// These two do nothing on other threads. A thread that rests counts as halted, and halts when it stops resting.
void HaltIfAsked();
class Resting {
 public:
  Resting();
  Resting(const Resting&) = delete;
  ~Resting();
};

// As Await, for what one of the threads will bring about.
absl::Status AwaitThreads(std::condition_variable& changed, std::unique_lock<std::mutex>& lock, Stop& stop,
                          absl::FunctionRef<bool()> done);

// A number that differs in a forked process, which has none of the threads.
int Generation();

// Halts them for good. This happens by itself at exit, but an interpreter needs it sooner.
void HaltThreads();

}  // namespace hr::data
