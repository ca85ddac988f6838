// The pointwise ops that were fused behind a matrix multiplication or a convolution. The leading ones that fit a
// Finisher are applied in registers. The interpreter does the rest, block by block, while the block is in the cache.
#pragma once

#include <memory>
#include <vector>

#include "ops/cpu/interpreter.h"
#include "ops/cpu/tiles.h"

namespace hr::cpu {

class Epilogue {
 public:
  static constexpr int kMaxFinishers = 8;
  using Finishers = std::array<Finisher, kMaxFinishers>;

  // For a kernel whose output 0 has rows of `columns` elements. It is empty if nothing was fused.
  static absl::StatusOr<Epilogue> Bind(PrepareContext& c, int64_t columns, bool use_finishers);

  // The finishers with this run's addresses, which are written to `room`.
  absl::Span<const Finisher> Resolve(const RunContext& run, Finishers& room) const {
    for (size_t i = 0; i < finishers_.size(); ++i) {
      room[i] = finishers_[i];
      if (operands_[i] >= 0) room[i].data = run.input(operands_[i]);
    }
    return {room.data(), finishers_.size()};
  }

  // Does what the finishers leave, on a block whose first element is at `index`.
  void Complete(const RunContext& run, int64_t index, int64_t rows, int64_t columns) const;

 private:
  std::vector<Finisher> finishers_;
  std::array<int16_t, kMaxFinishers> operands_ = {};  // by finisher; -1 if it has none
  std::unique_ptr<const Interpreter> rest_;
  int64_t stride_ = 0;
};

}  // namespace hr::cpu
