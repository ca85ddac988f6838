// Chooses among the libraries' algorithms: it times them on made-up operands, and takes the fastest whose answer is
// that of the job's own Run.
#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "core/shape.h"
#include "ops/cuda/lane.h"

namespace hr::cuda {

// What the tuner must know of a job.
struct Trial {
  std::string name;  // which says all that matters about the job, for it is the key of the cache
  Library library;
  DType dtype;
  Ints elements;  // of each argument; 0 for a null one
  int result;     // the argument that is written
  int64_t terms;  // that go into each element of the result
  // Whether a candidate will do untried, when there is no memory to try it in.
  bool trusted = false;
  // Whether it is in doubt that the library treats NaN and infinity as Run does.
  bool extremes = false;
};

// One for each device. Thread-safe, and the device must be current.
class Tuner {
 public:
  // The candidates, the likeliest first. An error means that the library declines.
  using Propose = absl::FunctionRef<absl::StatusOr<std::vector<Routine>>(const Lane&)>;

  // `probe` is the job's Run for some of its items, and `rival`, if there is one, is one more candidate. The result is
  // empty if no candidate will do.
  absl::StatusOr<std::optional<Routine>> Choose(const Trial& trial, Propose propose, const Routine& probe,
                                                const Routine* rival);

 private:
  std::mutex mutex_;  // trials would spoil each other's times
  Lane lane_;         // which cuDNN's plans are made with, and must outlive
  absl::flat_hash_map<std::string, std::optional<Routine>> chosen_;
};

// The value of an environment variable.
int Setting(const char* name, int fallback);

}  // namespace hr::cuda
