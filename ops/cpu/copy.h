// The one primitive behind slicing, joining, padding, tiling and transposing: a copy between two strided arrays.
#pragma once

#include "graph/kernel.h"
#include "ops/cpu/odometer.h"

namespace hr::cpu {

// Where an array lies in a buffer, in elements. A stride may be zero or negative.
struct Strided {
  Ints strides;
  int64_t offset = 0;
};

// Copies a matrix of elements of `size` bytes, on this thread. Each axis has the source's stride, then the target's.
void CopyBlock(DType dtype, int64_t size, const char* from, char* to, Axis<2> rows, Axis<2> columns);

class StridedCopy {
 public:
  StridedCopy(DType dtype, const Ints& sizes, const Strided& from, const Strided& to);

  void Run(RunContext& run, const void* from, void* to) const;

  // Whether it reads one unbroken stretch, from offset(), and writes it in order.
  bool contiguous() const;
  int64_t offset() const { return from_offset_; }

 private:
  void RunBlocks(const char* from, char* to, int64_t begin, int64_t end) const;

  DType dtype_;
  int size_;
  int64_t from_offset_;
  int64_t to_offset_;
  // A block of the last two axes is copied at a time.
  Axes<2> outer_;
  Axis<2> rows_ = {1, {}};
  Axis<2> columns_;
  int64_t block_rows_ = 1;
  int64_t block_columns_ = 1;
  int64_t blocks_ = 0;
};

}  // namespace hr::cpu
