// What the random ops have in common: each node has a stream, and each run takes the next stretch of it.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "ops/common.h"
#include "ops/cpu/philox.h"

namespace hr::ops {

// Declares the attrs seed and seed2, which name the stream. If both are 0, each session picks one at random.
void IsRandom(Op& op);

// A node's stream, which all the plans of a session share. Thread-safe.
class RandomStream {
 public:
  // How many blocks a run takes for each number that it draws, so that rejected ones never reach into the next run's.
  static constexpr uint64_t kBlocksPerSample = 256;

  explicit RandomStream(PrepareContext& c);

  cpu::Philox Take(uint64_t blocks) const;

 private:
  struct Shared {
    Shared();

    uint64_t entropy;
    std::atomic<uint64_t> taken = 0;
  };

  std::shared_ptr<Shared> shared_;
  cpu::Philox start_;
};

}  // namespace hr::ops
