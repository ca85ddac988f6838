#include "serving/batcher.h"

#include <algorithm>
#include <ranges>
#include <thread>

#include "serving/metrics.h"

namespace hr::serving {
namespace {

const Batching& BatchingOf(const Task& task) {
  return *task.query.servable->batching;  // NOLINT(bugprone-unchecked-optional-access): it has a place in a batch
}

}  // namespace

void Batcher::Start(int threads) {
  for (int i = 0; i < threads; ++i) std::thread(&Batcher::Work, this).detach();
}

void Batcher::Add(Task task, Place place) {
  const Batching& limits = BatchingOf(task);
  const int64_t rows = place.rows;
  const absl::Time now = absl::Now();
  std::unique_lock lock(mutex_);
  int64_t& waiting = waiting_rows_[task.query.signature];
  if (waiting + rows > limits.most_waiting_rows) {
    lock.unlock();
    return task.done(task.query, absl::UnavailableError("The server is overloaded: the queue of batches is full"));
  }
  waiting += rows;

  auto batch = std::ranges::find(batches_ | std::views::reverse, place.kind,
                                 [](const Batch& other) -> const std::string& { return other.place.kind; });
  const bool joins = batch != batches_.rend() && batch->place.rows + rows <= limits.most_rows;
  if (joins) {
    batch->place.rows += rows;
  } else {
    if (batch != batches_.rend()) batch->due = std::min(batch->due, now);  // it will get no more
    batches_.push_back({task.query.signature, std::move(place), now + limits.timeout});
    batch = batches_.rbegin();
  }
  const bool is_full = batch->place.rows == limits.most_rows;
  if (is_full) batch->due = std::min(batch->due, now);
  batch->tasks.push_back(std::move(task));
  batch->arrivals.push_back(now);
  lock.unlock();
  if (!joins || is_full) changed_.notify_one();
}

Batcher::Batch Batcher::Take() {
  std::unique_lock lock(mutex_);
  while (true) {
    const auto next = std::ranges::min_element(batches_, {}, &Batch::due);
    const absl::Duration wait = next == batches_.end() ? absl::InfiniteDuration() : next->due - absl::Now();
    if (wait > absl::ZeroDuration()) {
      changed_.wait_for(lock, absl::ToChronoNanoseconds(std::min(wait, absl::Hours(1))));
      continue;
    }
    Batch batch = std::move(*next);
    batches_.erase(next);
    waiting_rows_[batch.signature] -= batch.place.rows;
    if (waiting_rows_[batch.signature] == 0) waiting_rows_.erase(batch.signature);
    if (!batches_.empty()) changed_.notify_one();
    return batch;
  }
}

void Batcher::Work() {
  while (true) {
    Batch batch = Take();
    const absl::Time now = absl::Now();
    std::vector<Task> wanted;
    for (size_t i = 0; Task& task : batch.tasks) {
      CountQueueing(BatchingOf(task).pool_name, now - batch.arrivals[i++]);
      if (const absl::Status patience = task.caller->Patience(); !patience.ok()) {
        task.done(task.query, patience);
      } else {
        wanted.push_back(std::move(task));
      }
    }
    if (!wanted.empty()) RunBatch(absl::MakeSpan(wanted), *batch.place.independence);
  }
}

}  // namespace hr::serving
