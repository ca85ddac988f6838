// A queue of tensors between runs.
#pragma once

#include <condition_variable>
#include <deque>
#include <list>
#include <mutex>
#include <vector>

#include "core/stop.h"
#include "graph/objects.h"

namespace hr::ops {

// Thread-safe.
class Fifo : public Object {
 public:
  struct Type {
    std::vector<DType> dtypes;
    std::vector<Shape> shapes;  // one for each type, or none
    int64_t capacity = -1;      // negative for no limit
    // One that is not shared belongs to an input pipeline, whose threads nobody starts. To wait for it is an error.
    bool is_shared = false;

    bool operator==(const Type&) const = default;
  };
  using Item = std::vector<Tensor>;

  // The first call settles the type, and must come before any other method.
  absl::Status Declare(const Type& type);
  const Type& type() const { return type_; }

  // Waits for room, item by item. Their tensors must suit the type, and own their memory.
  absl::Status Push(std::vector<Item> items, Stop& stop);
  // Those who wait are served in turn, and one who is stopped takes nothing. Once the queue is closed and empty, the
  // error is kOutOfRange.
  absl::StatusOr<Item> Pop(Stop& stop);

  // Later pushes fail. With `cancels`, so do those that are waiting.
  void Close(bool cancels);
  // If it is closed, it becomes open and empty.
  void Reopen();
  int64_t size();

 private:
  template <class Ready>
  absl::Status Wait(std::unique_lock<std::mutex>& lock, Stop& stop, Ready ready);

  std::mutex mutex_;
  std::condition_variable changed_;
  Type type_;
  std::deque<Item> items_;
  std::list<const Stop*> takers_;  // in the order in which they came
  int givers_ = 0;
  bool is_closed_ = false;
  bool cancels_ = false;
};

}  // namespace hr::ops
