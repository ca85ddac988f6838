#include "distributed/threads.h"

#include <system_error>
#include <thread>

namespace hr::distributed {

absl::Status Threads::Start(absl::AnyInvocable<void()> job) {
  std::unique_lock lock(state_->mutex);
  if (state_->is_joining) return absl::UnavailableError("The task is stopping");
  if (state_->idle <= std::ssize(state_->jobs)) {
    try {
      std::thread(Work, state_).detach();
    } catch (const std::system_error&) {
      return absl::ResourceExhaustedError("The task cannot start another thread");
    }
    ++state_->threads;
    ++state_->idle;
  }
  state_->jobs.push_back(std::move(job));
  lock.unlock();
  state_->wanted.notify_one();
  return absl::OkStatus();
}

void Threads::Work(const std::shared_ptr<State>& state) {
  std::unique_lock lock(state->mutex);
  while (true) {
    state->wanted.wait_for(lock, std::chrono::seconds(30), [&] { return !state->jobs.empty() || state->is_joining; });
    --state->idle;
    if (state->jobs.empty()) break;
    absl::AnyInvocable<void()> job = std::move(state->jobs.front());
    state->jobs.pop_front();
    lock.unlock();
    std::exchange(job, nullptr)();
    lock.lock();
    ++state->idle;
  }
  --state->threads;
  state->ended.notify_all();
}

void Threads::Join() {
  std::unique_lock lock(state_->mutex);
  state_->is_joining = true;
  state_->wanted.notify_all();
  state_->ended.wait(lock, [&] { return state_->threads == 0; });
}

}  // namespace hr::distributed
