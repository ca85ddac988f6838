#include "ops/cpu/gemm.h"

#include <cstring>

#include "core/memory.h"
#include "graph/editions.h"
#include "graph/held.h"
#include "ops/cpu/copy.h"

namespace hr::cpu {
namespace {

// A tile's rows stay in the L1 cache while a block of panels streams past them from the L2 cache.
constexpr int64_t kPassBytes = 2560;         // of one row of the left operand
constexpr int64_t kPanelBytes = 160 * 1024;  // of the panels of one pass

}  // namespace

absl::StatusOr<Gemm> Gemm::Prepare(PrepareContext& c, GemmLayout layout) {
  Gemm gemm;
  const DType dtype = c.output_type();
  gemm.layout_ = std::move(layout);
  gemm.dtype_ = dtype;
  gemm.size_ = SizeOf(dtype);
  gemm.kernels_ = FindTileKernels(dtype);
  gemm.padded_columns_ = RoundUp(gemm.layout_.columns, gemm.kernels_.panel_width);
  gemm.SplitDepth();
  gemm.ChooseBlocks(c.threads());
  const GemmLayout& l = gemm.layout_;
  HR_ASSIGN_OR_RETURN(gemm.epilogue_, Epilogue::Bind(c, l.output_stride, gemm.kernels_.depthwise != nullptr));

  gemm.packed_shape_ = {gemm.num_panels(), gemm.depth_, gemm.kernels_.panel_width};
  gemm.packed_name_ =
      absl::StrCat("panels", gemm.packed_shape_, " ", l.columns, " ", l.right_matrix_stride, " ", l.right_row_stride,
                   " ", l.right_column_stride, " ", l.right_runs, " ", l.right_run_stride);
  const Tensor* right = c.value(l.right_input);
  ConstantCache* constants = Preparation::Of(c).constants;
  if (right == nullptr || constants == nullptr) {
    gemm.packed_scratch_ = c.Reserve(Dim(gemm.packed_shape_.num_elements()) * gemm.size_);
    return gemm;
  }
  HR_ASSIGN_OR_RETURN(gemm.packed_,
                      constants->Layout(*right, gemm.packed_name_, [&] { return gemm.Packed(right->raw()); }));
  if (l.rows <= kGemmRows && l.row_starts.rank() == 1 && l.segments.size() == 1 && l.products.size() == 1 &&
      gemm.column_blocks_ == 1) {
    gemm.one_tile_ = {gemm.packed_.raw(), l.segments[0], l.row_starts.inner().strides[0] * gemm.size_, l.columns,
                      static_cast<int>(l.rows)};
  }
  return gemm;
}

// The passes depend on the layout alone, so the order of summation, and the result, does not depend on the threads.
void Gemm::SplitDepth() {
  for (const Segment segment : layout_.segments) depth_ += segment.length;
  const int64_t longest = CeilDiv(depth_, std::max<int64_t>(1, CeilDiv(depth_ * size_, kPassBytes)));
  std::vector<Segment> segments;
  int64_t room = longest;
  for (Segment rest : layout_.segments) {
    while (rest.length > 0) {
      if (room == 0) {
        pass_ends_.push_back(segments.size());
        room = longest;
      }
      const int64_t length = std::min(room, rest.length);
      if (room < longest && segments.back().offset + segments.back().length == rest.offset) {
        segments.back().length += length;
      } else {
        segments.push_back({rest.offset, length});
      }
      rest = {rest.offset + length, rest.length - length};
      room -= length;
    }
  }
  pass_ends_.push_back(segments.size());
  layout_.segments = std::move(segments);
}

void Gemm::ChooseBlocks(int threads) {
  const int64_t rows = layout_.rows, columns = layout_.columns;
  const int64_t unit = kernels_.panel_width * (rows <= 3 ? 4 : 1);
  const int64_t pass_bytes = std::max<int64_t>(1, depth_ / std::ssize(pass_ends_)) * size_;
  const auto split = [&](int64_t row_parts, int64_t column_parts) {
    block_rows_ = RoundUp(CeilDiv(rows, row_parts), kGemmRows);
    block_columns_ = RoundUp(CeilDiv(columns, column_parts), unit);
    row_blocks_ = CeilDiv(rows, block_rows_);
    column_blocks_ = CeilDiv(columns, block_columns_);
  };
  int64_t column_parts = CeilDiv(columns * pass_bytes, kPanelBytes);
  int64_t row_parts = CeilDiv(rows, std::max<int64_t>(96, 4096 / CeilDiv(columns, column_parts)));
  split(row_parts, column_parts);
  // Threads need several blocks each to finish together. Split whichever operand is larger: they share the other.
  while (threads > 1 && std::ssize(layout_.products) * row_blocks_ * column_blocks_ < 8 * threads &&
         block_rows_ * block_columns_ * depth_ > 50'000 && (block_rows_ > kGemmRows || block_columns_ > unit)) {
    (block_columns_ > unit && (columns > rows || block_rows_ == kGemmRows) ? column_parts : row_parts) *= 2;
    split(row_parts, column_parts);
  }
  // With fewer than three rows, the time goes to reading the panels.
  block_cost_ = std::clamp<int64_t>(rows, 3, block_rows_) *
                CeilDiv(std::min(block_columns_, columns), kernels_.panel_width) * (depth_ + 8) *
                (kernels_.depthwise != nullptr ? 1 : 8);
}

int64_t Gemm::num_panels() const { return layout_.right_matrices * padded_columns_ / kernels_.panel_width; }

void Gemm::Pack(const void* right, void* packed, int64_t first_panel, int64_t end_panel) const {
  const int64_t width = kernels_.panel_width;
  const int64_t per_matrix = padded_columns_ / width;
  for (int64_t panel = first_panel; panel < end_panel && depth_ > 0; ++panel) {
    const int64_t column = panel % per_matrix * width;
    const int64_t columns = std::min(width, layout_.columns - column);
    const char* from =
        static_cast<const char*>(right) +
        (panel / per_matrix * layout_.right_matrix_stride + column * layout_.right_column_stride) * size_;
    char* to = static_cast<char*>(packed) + panel * depth_ * width * size_;
    if (columns < width) std::memset(to, 0, depth_ * width * size_);
    const int64_t rows = depth_ / layout_.right_runs;
    for (int64_t run = 0; run < layout_.right_runs; ++run) {
      CopyBlock(dtype_, size_, from + run * layout_.right_run_stride * size_, to + run * rows * width * size_,
                {rows, {layout_.right_row_stride, width}}, {columns, {layout_.right_column_stride, 1}});
    }
  }
}

absl::StatusOr<Tensor> Gemm::Packed(const void* right) const {
  HR_ASSIGN_OR_RETURN(Tensor packed, Tensor::Allocate(dtype_, packed_shape_));
  Pack(right, packed.raw(), 0, num_panels());
  return packed;
}

void Gemm::RunOneTile(const RunContext& run, const void* left, void* output) const {
  const OneTile& one = *one_tile_;  // NOLINT(bugprone-unchecked-optional-access): Run has checked
  Epilogue::Finishers finishers;
  GemmTile tile;
  for (int r = 0; r < one.rows; ++r) tile.rows[r] = static_cast<const char*>(left) + r * one.row_bytes;
  tile.num_rows = one.rows;
  tile.segments = {&one.segment, 1};
  tile.panels = one.panels;
  tile.panel_stride = one.segment.length * kernels_.panel_width;
  tile.columns = one.columns;
  tile.to = {.output = output, .stride = one.columns, .finishers = epilogue_.Resolve(run, finishers)};
  kernels_.gemm(tile);
  epilogue_.Complete(run, 0, one.rows, one.columns);
}

void Gemm::RunBlocks(RunContext& run, const void* left, void* output) const {
  const void* elements = run.input(layout_.right_input);
  Tensor kept;  // with a variable, for as long as that does not change
  if (const Tensor& right = Owner(run, layout_.right_input); !packed_ && right.raw() == elements) {
    kept = FindLayout(right, packed_name_, [&] { return Packed(right.raw()).value_or(Tensor()); });
  }
  const Tensor& ready = packed_ ? packed_ : kept;
  char* packed = ready ? static_cast<char*>(ready.raw()) : run.scratch<char>(packed_scratch_);
  if (!ready) {
    run.ParallelFor(num_panels(), depth_ * 8,
                    [&](int64_t begin, int64_t end, int) { Pack(elements, packed, begin, end); });
  }
  Epilogue::Finishers finishers;
  const Destination to = {
      .output = output, .stride = layout_.output_stride, .finishers = epilogue_.Resolve(run, finishers)};
  const int64_t blocks = row_blocks_ * column_blocks_;
  const char* bytes = static_cast<const char*>(left);

  // A thread takes neighbouring blocks, and so keeps its part of the larger operand in its own cache.
  const bool by_columns = layout_.columns > layout_.rows;
  run.ParallelFor(std::ssize(layout_.products) * blocks, block_cost_, [&](int64_t begin, int64_t end, int) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t block = i % blocks;
      RunBlock(run, layout_.products[i / blocks],
               (by_columns ? block % row_blocks_ : block / column_blocks_) * block_rows_,
               (by_columns ? block / row_blocks_ : block % column_blocks_) * block_columns_, bytes, packed, to);
    }
  });
}

void Gemm::RunBlock(const RunContext& run, const GemmLayout::Product& product, int64_t first_row, int64_t column,
                    const char* left, const char* packed, const Destination& to) const {
  const int64_t rows = std::min(block_rows_, layout_.rows - first_row);
  const int64_t corner = product.output + first_row * to.stride + column;
  const int64_t width = kernels_.panel_width;

  GemmTile tile;
  tile.panel_stride = depth_ * width;
  tile.columns = std::min(block_columns_, layout_.columns - column);
  tile.to = to;
  tile.to.column = product.column + column;
  const char* panels = packed + (product.right_matrix * padded_columns_ + column) * depth_ * size_;
  for (size_t pass = 0, first = 0; pass < pass_ends_.size(); first = pass_ends_[pass++]) {
    tile.segments = absl::MakeSpan(layout_.segments).subspan(first, pass_ends_[pass] - first);
    tile.panels = panels;
    tile.to.accumulate = pass > 0;
    tile.to.finishers = to.finishers.first(pass + 1 == pass_ends_.size() ? to.finishers.size() : 0);
    Odometer<1> start(layout_.row_starts, first_row);
    for (int64_t row = 0; row < rows; row += tile.num_rows) {
      // Seven rows go faster as four and three than as six and one.
      const int64_t left_over = rows - row;
      tile.num_rows = left_over > kGemmRows && left_over <= 8 ? 4 : std::min<int64_t>(kGemmRows, left_over);
      for (int r = 0; r < tile.num_rows; ++r, start.Next())
        tile.rows[r] = left + (product.left + start.offset()) * size_;
      tile.to.index = corner + row * to.stride;
      kernels_.gemm(tile);
    }
    for (const Segment segment : tile.segments) panels += segment.length * width * size_;
  }
  epilogue_.Complete(run, corner, rows, tile.columns);
}

}  // namespace hr::cpu
