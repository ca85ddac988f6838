#include "serving/executor.h"

#include <thread>

#include "absl/strings/str_cat.h"
#include "core/machine.h"

namespace hr::serving {

void Executor::Submit(absl::FunctionRef<int64_t()> bytes, Job job) {
  std::unique_lock lock(mutex_);
  if (running_ < slots_ && waiting_.empty()) {
    ++running_;
    lock.unlock();
    std::exchange(job, nullptr)(absl::OkStatus());
    lock.lock();
    --running_;
  } else if (waiting_.size() < most_waiting_ && waiting_bytes_ < UsableMemory() / 8) {
    waiting_bytes_ += waiting_.emplace_back(bytes(), std::move(job)).first;
    for (; threads_ < slots_; ++threads_) std::thread(&Executor::Work, this).detach();
  } else {
    const size_t waiting = waiting_.size();
    lock.unlock();
    return job(absl::UnavailableError(absl::StrCat("The server is overloaded: ", slots_, " requests are running and ",
                                                   waiting, " are waiting (--max_queued_requests)")));
  }
  if (running_ < slots_ && !waiting_.empty()) changed_.notify_one();
}

void Executor::Work() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [this] { return running_ < slots_ && !waiting_.empty(); });
    auto [bytes, job] = std::move(waiting_.front());
    waiting_.pop_front();
    waiting_bytes_ -= bytes;
    if (++running_ < slots_ && !waiting_.empty()) changed_.notify_one();
    lock.unlock();
    std::exchange(job, nullptr)(absl::OkStatus());
    lock.lock();
    --running_;
  }
}

}  // namespace hr::serving
