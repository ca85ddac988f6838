// Hands lists of commands to a stream, and replays those that it has seen before.
#pragma once

#include <deque>
#include <list>
#include <memory>
#include <vector>

#include "core/device.h"

namespace hr {

struct Batch {
  std::vector<Command> commands;
  std::vector<std::shared_ptr<const void>> kept;  // until it has finished
  bool recordable = true;
};

// Nothing has to promise that its work stays the same: a batch is replayed if it equals one that was recorded, with all
// its addresses, and it is recorded when it comes for the second time. Not thread-safe.
class Batches {
 public:
  explicit Batches(std::unique_ptr<Stream> stream) : stream_(std::move(stream)) {}

  // Returns whether it was replayed.
  absl::StatusOr<bool> Start(Batch batch);
  // The number of the last that was started.
  int64_t started() const { return finished_ + std::ssize(under_way_); }
  absl::StatusOr<bool> HasFinished(int64_t batch);

 private:
  struct Known {
    size_t hash = 0;
    std::vector<Command> commands;               // once they have come twice
    std::shared_ptr<const Recording> recording;  // null if the stream could not make one
  };

  std::shared_ptr<const Recording> FindRecording(const std::vector<Command>& commands);

  std::list<Known> known_;  // the most recent first
  std::deque<Batch> under_way_;
  int64_t finished_ = 0;
  std::unique_ptr<Stream> stream_;  // the last, so that it has stopped before the others go
};

}  // namespace hr
