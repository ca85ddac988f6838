// The pointwise ops that were fused behind a matrix multiplication or a convolution. The leading ones that fit the
// Finishers are applied in registers. The interpreter does the rest, block by block, while the block is in the cache.
#pragma once

#include <memory>
#include <vector>

#include "ops/cpu/interpreter.h"
#include "ops/cpu/tiles.h"

namespace hr::cpu {

class Epilogue {
 public:
  // For a kernel whose output 0 has rows of `columns` elements. It is empty if nothing was fused.
  static absl::StatusOr<Epilogue> Bind(PrepareContext& c, int64_t columns, bool use_finishers);

  // The finishers with this run's addresses, which are written to `room`. Null if there are none.
  const Finishers* Resolve(const RunContext& run, Finishers& room) const {
    for (const Source& source : sources_)
      room.data[source.stage] = source.numbers ? source.numbers.raw() : run.input(source.operand);
    return sources_.empty() ? nullptr : &room;
  }

  // Fetches what the finishers will read for these bytes of a row. Otherwise tile after tile would wait for its own
  // part, which another core has just written if it derives from variables.
  static void Fetch(const Finishers* finishers, int64_t begin, int64_t end);

  // Does what the finishers leave, on a block whose first element is at `index`.
  void Complete(const RunContext& run, int64_t index, int64_t rows, int64_t columns) const;

 private:
  struct Source {
    Finishers::Stage stage;
    int operand;
    Tensor numbers;  // in its place, if that is a known number
  };

  std::vector<Source> sources_;
  std::unique_ptr<const Interpreter> rest_;
  int64_t stride_ = 0;
};

}  // namespace hr::cpu
