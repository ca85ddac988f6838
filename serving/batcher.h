// Collects the queries that can share a batch, and runs each batch when it is full or has waited long enough.
#pragma once

#include <condition_variable>
#include <list>
#include <mutex>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "serving/batch.h"

namespace hr::serving {

// Thread-safe. Its threads last as long as the process, and so must it.
class Batcher {
 public:
  void Start(int threads);

  // If its signature's queue is full, the task is answered at once, with kUnavailable.
  void Add(Task task, Place place);

 private:
  struct Batch {
    const NamedSignature* signature;  // of one version
    Place place;                      // its rows are the sum of the tasks'
    absl::Time due;
    std::vector<Task> tasks;
    std::vector<absl::Time> arrivals;
  };

  [[noreturn]] void Work();
  Batch Take();

  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<Batch> batches_;  // oldest first
  absl::flat_hash_map<const NamedSignature*, int64_t> waiting_rows_;
};

}  // namespace hr::serving
