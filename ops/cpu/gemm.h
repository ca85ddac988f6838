// Matrix multiplication, for MatMul and for convolution. The right operand is packed into panels: once if it is a
// constant, and otherwise in each run. The left one is read where it lies, so a convolution needs no patch matrix.
#pragma once

#include <optional>
#include <vector>

#include "ops/cpu/epilogue.h"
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
  std::vector<Product> products = {{}};

  int64_t rows = 0;
  Axes<1> row_starts;             // of the left operand
  std::vector<Segment> segments;  // of each of its rows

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
  // Takes on the step's epilogue, if it has one; Run's `output` must then be the step's.
  static absl::StatusOr<Gemm> Prepare(PrepareContext& c, GemmLayout layout);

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

  void RunOneTile(const RunContext& run, const void* left, void* output) const;
  void RunBlocks(RunContext& run, const void* left, void* output) const;
  void SplitDepth();
  void ChooseBlocks(int threads);
  int64_t num_panels() const;
  void Pack(const void* right, void* packed, int64_t first_panel, int64_t end_panel) const;
  absl::StatusOr<Tensor> Packed(const void* right) const;
  void RunBlock(const RunContext& run, const GemmLayout::Product& product, int64_t first_row, int64_t column,
                const char* left, const char* packed, const Destination& to) const;

  std::optional<OneTile> one_tile_;
  TileKernels kernels_ = {};
  Epilogue epilogue_;

  GemmLayout layout_;
  DType dtype_ = kUnknownType;
  int size_ = 0;                // of an element
  int64_t depth_ = 0;           // the length of a row of the left operand
  int64_t padded_columns_ = 0;  // to a whole number of panels

  Shape packed_shape_;
  std::string packed_name_;        // tells this layout from others of the same tensor
  Tensor packed_;                  // if the right operand is a constant
  int64_t packed_scratch_ = 0;     // otherwise
  std::vector<size_t> pass_ends_;  // each pass over a block takes the segments up to one of these
  int64_t block_rows_ = 0;
  int64_t block_columns_ = 0;
  int64_t row_blocks_ = 0;
  int64_t column_blocks_ = 0;
  int64_t block_cost_ = 0;
};

}  // namespace hr::cpu
