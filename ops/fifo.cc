#include "ops/fifo.h"

#include "absl/cleanup/cleanup.h"
#include "core/await.h"

namespace hr::ops {

absl::Status Fifo::Declare(const Type& type) {
  const std::lock_guard lock(mutex_);
  if (type_.dtypes.empty()) type_ = type;
  HR_REQUIRE(type_ == type, "the queue of that name has other types, other shapes or another capacity");
  return absl::OkStatus();
}

template <class Ready>
absl::Status Fifo::Wait(std::unique_lock<std::mutex>& lock, Stop& stop, Ready ready) {
  if (type_.is_shared || ready()) return Await(changed_, lock, stop, ready);
  return absl::FailedPreconditionError(
      "it would wait for a queue runner, and none is ever started. Feed what the queue would give.");
}

absl::Status Fifo::Push(std::vector<Item> items, Stop& stop) {
  std::unique_lock lock(mutex_);
  if (is_closed_) return absl::CancelledError("the queue is closed");
  ++givers_;
  const absl::Cleanup leave = [&] {
    --givers_;
    changed_.notify_all();
  };
  const auto is_settled = [&] { return cancels_ || type_.capacity < 0 || std::ssize(items_) < type_.capacity; };
  for (Item& item : items) {
    HR_RETURN_IF_ERROR(Wait(lock, stop, is_settled));
    if (cancels_) return absl::CancelledError("the queue is closed");
    items_.push_back(std::move(item));
    changed_.notify_all();
  }
  return absl::OkStatus();
}

absl::StatusOr<Fifo::Item> Fifo::Pop(Stop& stop) {
  std::unique_lock lock(mutex_);
  const auto place = takers_.insert(takers_.end(), &stop);
  const absl::Cleanup leave = [&] {
    takers_.erase(place);
    changed_.notify_all();
  };
  const auto has_ended = [&] { return is_closed_ && givers_ == 0; };
  const auto is_settled = [&] { return std::distance(takers_.begin(), place) < std::ssize(items_) || has_ended(); };
  HR_RETURN_IF_ERROR(Wait(lock, stop, is_settled));
  // The run may have been stopped since it last looked, and the item would then be lost.
  lock.unlock();
  const bool is_stopped = stop.Poll();
  lock.lock();
  if (is_stopped) return stop.status();
  HR_RETURN_IF_ERROR(Await(changed_, lock, stop, [&] { return place == takers_.begin(); }));
  if (items_.empty()) return absl::OutOfRangeError("the queue is closed, and has nothing left");
  Item item = std::move(items_.front());
  items_.pop_front();
  return item;
}

void Fifo::Close(bool cancels) {
  const std::lock_guard lock(mutex_);
  is_closed_ = true;
  cancels_ |= cancels;
  changed_.notify_all();
}

void Fifo::Reopen() {
  const std::lock_guard lock(mutex_);
  if (is_closed_) items_.clear();
  is_closed_ = cancels_ = false;
}

int64_t Fifo::size() {
  const std::lock_guard lock(mutex_);
  return std::ssize(items_);
}

}  // namespace hr::ops
