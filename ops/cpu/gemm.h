// Matrix multiplication, for MatMul and for convolution. The right operand is packed into panels: once if it does not
// change, and otherwise strip by strip as it is needed. The left one is read where it lies, so a convolution needs no
// patch matrix.
//
// A thread takes a block of the output. For each pass over a part of the depth, the block's rows of the left operand
// stay in the L2 cache, and sweep one strip of panels after another.
#pragma once

#include <optional>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "ops/cpu/epilogue.h"
#include "ops/cpu/gemm_blocks.h"
#include "ops/cpu/kept_layout.h"
#include "ops/cpu/odometer.h"
#include "ops/cpu/tiles.h"

namespace hr::cpu {

// Offsets and strides are in elements.
struct GemmLayout {
  // Each product takes its operands and puts its result at these offsets.
  struct Product {
    int64_t left = 0;
    int64_t right_matrix = 0;  // an index
    int64_t output = 0;
    int64_t column = 0;  // of that offset within its row
  };
  absl::InlinedVector<Product, 1> products = {{}};

  int64_t rows = 0;
  Axes<1> row_starts;             // of the left operand
  std::vector<Segment> segments;  // of each of its rows
  // Between the elements of a row. Above 1, the operand is a transposed matrix: it has one segment and adjacent rows.
  int64_t left_step = 1;

  int right_input = 1;  // the step's input that is the right operand
  int64_t right_matrices = 1;
  int64_t right_matrix_stride = 0;
  int64_t right_row_stride = 0;
  int64_t right_column_stride = 1;
  // Its rows may come in so many equal runs, which start this far apart.
  int64_t right_runs = 1;
  int64_t right_run_stride = 0;

  int64_t columns = 0;
  int64_t output_stride = 0;
};

class Gemm {
 public:
  // Takes on the step's epilogue, if it has one; Run's `output` must then be the step's. A product that seldom
  // runs need not `keep` a packed copy of its right operand.
  static absl::StatusOr<Gemm> Prepare(PrepareContext& c, GemmLayout layout, bool keep = true);

  void Run(RunContext& run, const void* left, void* output) const {
    one_tile_ ? RunOneTile(run, left, output) : RunBlocks(run, left, output);
  }

 private:
  // All that a product needs if it is one tile with packed panels, which takes less time than cutting it up would.
  struct OneTile {
    const void* panels;
    Segment segment;
    int64_t row_bytes;  // between the rows of the left operand
    int64_t columns;
    int rows;
  };

  struct Pass {
    size_t first_segment = 0;
    size_t end_segment = 0;
    int64_t start = 0;  // within the depth
    int64_t depth = 0;
  };

  // What the blocks of one run share.
  struct Job {
    const RunContext& run;
    const GemmBlocks& blocks;
    const char* left;
    const char* right;
    const char* packed;  // null if strips are packed as they are needed
    Destination to;
  };

  void SplitDepth();
  void Pack(const char* right, int64_t matrix, const Pass& pass, int64_t column, int64_t columns, char* to) const;
  absl::StatusOr<Tensor> Packed(const void* right) const;
  // In bytes. Each matrix is packed pass by pass, and each pass panel by panel.
  int64_t PackedOffset(int64_t matrix, const Pass& pass, int64_t column) const {
    return ((matrix * depth_ + pass.start) * padded_columns_ + column * pass.depth) * size_;
  }

  void RunOneTile(const RunContext& run, const void* left, void* output) const;
  void RunBlocks(RunContext& run, const void* left, void* output) const;
  void RunBlock(const Job& job, int64_t index, int worker) const;
  void FetchMeanwhile(const Job& job, int64_t matrix, const Pass& pass, int64_t column, GemmStrip& strip) const;

  std::optional<OneTile> one_tile_;
  TileKernels kernels_ = {};
  Epilogue epilogue_;

  GemmLayout layout_;
  DType dtype_ = kUnknownType;
  int size_ = 0;                // of an element
  int64_t depth_ = 0;           // the length of a row of the left operand
  int64_t padded_columns_ = 0;  // to a whole number of panels
  absl::InlinedVector<Pass, 1> passes_;

  KeptLayout kept_;
  GemmBlocks blocks_if_kept_;
  GemmBlocks blocks_if_packing_;
  int64_t kept_strip_ = 0;  // in columns
  int64_t packing_strip_ = 0;

  // Each worker has room for a strip of panels, and behind it for a transposed block of the left operand.
  int64_t scratch_ = 0;
  int64_t strip_bytes_ = 0;
  int64_t worker_bytes_ = 0;
  int64_t turned_stride_ = 0;
};

}  // namespace hr::cpu
