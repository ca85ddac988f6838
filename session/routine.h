// The inside of a loop or a branch, as a program of its own. It is planned for the shapes that it meets, just as a
// session's call is, so a loop whose shapes stay the same runs one flat plan over and over.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "session/arena.h"
#include "session/frame.h"
#include "session/plan_cache.h"

namespace hr {

// Thread-safe.
class Routine {
 public:
  // A program that could not be compiled fails only if it is run. The routines of one program share their arenas, as
  // few of them run at a time.
  Routine(absl::StatusOr<std::shared_ptr<const Program>> program, std::shared_ptr<ArenaPool> arenas)
      : program_(std::move(program)), arenas_(std::move(arenas)) {}

  const absl::StatusOr<std::shared_ptr<const Program>>& program() const { return program_; }

  // Any number of runs by one thread, in memory of their own.
  class Activation {
   public:
    Activation(Routine& routine, const Services& services);
    Activation(const Activation&) = delete;
    ~Activation();

    // The results own their memory, which they may share with the feeds, with constants and with each other.
    absl::StatusOr<std::vector<Tensor>> Run(absl::Span<const Tensor> feeds, const RunContext& outer);

   private:
    absl::Status Adopt(FeedReader feed);

    Routine& routine_;
    const Services& services_;
    std::unique_ptr<Frame> frame_;
    Arena arena_;
  };

 private:
  const absl::StatusOr<std::shared_ptr<const Program>> program_;
  const std::shared_ptr<ArenaPool> arenas_;
  PlanCache plans_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Frame>> idle_;
};

}  // namespace hr
