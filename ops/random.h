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
//
// That of an op that is not Stateful is named by its input `seed`, or by `key` and `counter`, and starts afresh each
// run.
class RandomStream {
 public:
  // How many blocks a run takes for each number that it draws, so that rejected ones never reach into the next run's.
  static constexpr uint64_t kBlocksPerSample = 256;

  explicit RandomStream(PrepareContext& c);

  // The first is for Stateful ops alone.
  cpu::Philox Take(uint64_t blocks) const;
  cpu::Philox Take(const RunContext& run, uint64_t blocks) const;

 private:
  struct Shared {
    Shared();

    uint64_t entropy;
    std::atomic<uint64_t> taken = 0;
  };

  std::shared_ptr<Shared> shared_;
  cpu::Philox start_;
  int input_ = -1;                 // the seed or the key
  Converter read_seed_ = nullptr;  // null for a key
};

// The kernels that the stateless ops share with the others. The limits of integers are the last two inputs.
absl::StatusOr<Kernel> PrepareUniform(PrepareContext& c);
absl::StatusOr<Kernel> PrepareNormal(PrepareContext& c);
absl::StatusOr<Kernel> PrepareTruncatedNormal(PrepareContext& c);
absl::StatusOr<Kernel> PrepareUniformInt(PrepareContext& c);
absl::StatusOr<Kernel> PrepareRandomBits(PrepareContext& c);
absl::StatusOr<Kernel> PrepareMultinomial(PrepareContext& c);
// The trait of the ops that use those, but for the last.
void DrawsOnGpu(Op& op);

}  // namespace hr::ops
