#include "data/ahead.h"

#include <deque>
#include <new>

#include "session/session_state.h"

namespace hr::data {
namespace {

template <class Make>
Item WithinMemory(Make make) {
  try {
    return make();
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError("The input pipeline ran out of memory");
  }
}

// What the threads share with the consumer.
class Buffer {
 public:
  Buffer(Stream input, Lead lead, std::optional<Function> function)
      : input_(std::move(input)),
        function_(std::move(function)),
        least_(lead.items),
        most_(lead.grows ? std::max(lead.items, kMostSmallItems) : lead.items) {}

  void Fill(const Cancellation& closed) {
    Stop stop(absl::InfiniteDuration(), &cancelled_, &closed, nullptr);
    while (AwaitTurn()) {
      Item item = WithinMemory([&] { return input_.Next(stop); });
      std::unique_lock lock(mutex_);
      const uint64_t number = taken_ + slots_.size();
      std::optional<Item>& slot = slots_.emplace_back();
      reading_ = false;
      ended_ = IsEnd(item) || !stop.status().ok();
      if (ended_) room_.notify_all();
      if (function_ && item.ok()) {
        if (HasRoom()) room_.notify_one();
        lock.unlock();
        item = WithinMemory([&] { return function_->Call(*item, number, stop); });
        lock.lock();
      }
      if (item.ok()) bytes_ += BytesIn(*item);
      slot = std::move(item);
      const bool is_awaited = number == taken_;
      lock.unlock();
      if (is_awaited) filled_.notify_one();
    }
  }

  Item Take(Stop& stop) {
    std::unique_lock lock(mutex_);
    HR_RETURN_IF_ERROR(
        AwaitThreads(filled_, lock, stop, [&] { return slots_.empty() ? ended_ : slots_[0].has_value(); }));
    if (slots_.empty()) return SessionClosed();
    Item item = *std::move(slots_[0]);  // NOLINT(bugprone-unchecked-optional-access): it was waited for
    slots_.pop_front();
    ++taken_;
    if (item.ok()) bytes_ -= BytesIn(*item);
    // Waking a thread costs more than a small item, so it is left until there are many to make.
    const int64_t left = std::ssize(slots_);
    const bool wakes = left < least_ || (left < most_ / 2 && bytes_ < kLittleMemory / 2);
    lock.unlock();
    if (wakes) room_.notify_one();
    return item;
  }

  void Cancel() {
    cancelled_.Cancel();
    const std::lock_guard lock(mutex_);
    room_.notify_all();
  }

 private:
  static constexpr int64_t kMostSmallItems = 64, kLittleMemory = 4 << 20;

  bool HasRoom() const { return std::ssize(slots_) < (bytes_ < kLittleMemory ? most_ : least_); }

  // To read the input. False if there is no more to do.
  bool AwaitTurn() {
    const Resting resting;
    std::unique_lock lock(mutex_);
    const auto over = [&] { return ended_ || cancelled_.cancelled(); };
    room_.wait(lock, [&] { return over() || (!reading_ && HasRoom()); });
    if (over()) return false;
    reading_ = true;
    return true;
  }

  Stream input_;
  const std::optional<Function> function_;
  const int64_t least_, most_;
  Cancellation cancelled_;

  std::mutex mutex_;
  std::condition_variable room_, filled_;
  std::deque<std::optional<Item>> slots_;  // empty while under way
  uint64_t taken_ = 0;
  int64_t bytes_ = 0;
  bool reading_ = false;
  bool ended_ = false;
};

class Consumer {
 public:
  Consumer(Patron patron, std::shared_ptr<Buffer> buffer, int64_t threads)
      : patron_(std::move(patron)), buffer_(std::move(buffer)), threads_(threads) {}
  Consumer(Consumer&&) = default;

  // In a forked process the buffer is left as it is: the share that its threads had is never given up.
  ~Consumer() {
    if (buffer_ != nullptr && generation_ == Generation()) buffer_->Cancel();
  }

  Item operator()(Stop& stop) {
    if (!generation_) HR_RETURN_IF_ERROR(Start());
    if (generation_ == Generation()) return buffer_->Take(stop);
    return absl::FailedPreconditionError(
        "The iterator was reading ahead when this process was forked. Run its initializer, or use a new session.");
  }

 private:
  absl::Status Start() {
    for (int64_t i = 0; i < threads_; ++i) {
      const absl::Status status =
          patron_.StartThread([buffer = buffer_, &closed = patron_.session().closed] { buffer->Fill(closed); });
      if (i == 0) HR_RETURN_IF_ERROR(status);
    }
    generation_ = Generation();
    return absl::OkStatus();
  }

  Patron patron_;
  std::shared_ptr<Buffer> buffer_;
  int64_t threads_;
  std::optional<int> generation_;  // in which they were started
};

}  // namespace

Reader ReadAhead(const Patron& patron, Stream input, Lead lead, std::optional<Function> function) {
  return Consumer(patron, std::make_shared<Buffer>(std::move(input), lead, std::move(function)), lead.threads);
}

}  // namespace hr::data
