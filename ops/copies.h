// Builds a kernel that makes a list of strided copies, in order, on any device.
#pragma once

#include <vector>

#include "ops/cpu/copy.h"

namespace hr::ops {

using cpu::Strided;

class Copies {
 public:
  // The source of a copy, in place of an input's number.
  static constexpr int kZero = -1;       // one element: zero, or the empty string
  static constexpr int kOwnOutput = -2;  // what the earlier copies wrote

  explicit Copies(PrepareContext& c) : c_(c) {}

  Copies& Add(int input, int output, const Ints& sizes, const Strided& from, const Strided& to);
  // Writes a whole output, in order. `sizes` may split its axes.
  Copies& Gather(int input, int output, const Ints& sizes, const Strided& from);

  // If every output is one unbroken stretch of an input, they become views and nothing is copied.
  absl::StatusOr<Kernel> Finish();

 private:
  struct Entry {
    int input;
    int output;
    cpu::StridedCopy copy;
  };
  struct Layout {
    Ints sizes;
    Strided from, to;
  };

  absl::StatusOr<Kernel> FinishForGpu();

  PrepareContext& c_;
  absl::InlinedVector<Entry, 1> entries_;
  std::vector<Layout> layouts_;  // of the entries, for a GPU
  int gathered_ = 0;
};

}  // namespace hr::ops
