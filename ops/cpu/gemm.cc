#include "ops/cpu/gemm.h"

#include <cstring>
#include <string>

#include "absl/container/inlined_vector.h"
#include "core/memory.h"
#include "ops/cpu/copy.h"

namespace hr::cpu {
namespace {

constexpr int64_t kPassBytes = 1536;  // of one row of the left operand
constexpr int64_t kStripBytes = 48 << 10;
constexpr int64_t kDeepPass = 96;  // one whose panels are packed one by one

// Where `count` rows start, from the row `first` on.
void ListRows(const Axes<1>& starts, int64_t first, int64_t count, const char* left, int64_t size, const void** rows) {
  const int64_t length = starts.inner().size, step = starts.inner().strides[0] * size;
  for (int64_t row = 0; row < count;) {
    const char* start = left + Odometer<1>(starts, first + row).offset() * size;
    const int64_t end = std::min(count, row + length - (first + row) % length);
    for (; row < end; ++row, start += step) rows[row] = start;
  }
}

// All that the packed right operand depends on. Nobody reads it, so the numbers are left as bytes.
std::string PanelsName(const GemmLayout& l, int64_t depth) {
  const struct {
    char kind[8];
    int64_t numbers[8];
  } name = {"panels",
            {l.right_matrices, depth, l.columns, l.right_matrix_stride, l.right_row_stride, l.right_column_stride,
             l.right_runs, l.right_run_stride}};
  return {reinterpret_cast<const char*>(&name), sizeof name};
}

}  // namespace

absl::StatusOr<Gemm> Gemm::Prepare(PrepareContext& c, GemmLayout layout, bool keep) {
  Gemm gemm;
  gemm.layout_ = std::move(layout);
  const GemmLayout& l = gemm.layout_;
  gemm.dtype_ = c.output_type();
  gemm.size_ = SizeOf(gemm.dtype_);
  gemm.kernels_ = FindTileKernels(gemm.dtype_);
  const int64_t size = gemm.size_, width = gemm.kernels_.panel_width;
  const bool simd = gemm.kernels_.depthwise != nullptr;
  gemm.padded_columns_ = RoundUp(l.columns, width);
  gemm.SplitDepth();
  HR_ASSIGN_OR_RETURN(gemm.epilogue_, Epilogue::Bind(c, l.output_stride, simd));
  if (keep) {
    HR_RETURN_IF_ERROR(gemm.kept_.Prepare(c, l.right_input, PanelsName(l, gemm.depth_),
                                          [&](const void* right) { return gemm.Packed(right); }));
  }

  const int64_t pass_depth = gemm.passes_[0].depth;
  GemmSizes sizes = {.products = std::ssize(l.products),
                     .rows = l.rows,
                     .columns = l.columns,
                     .depth = gemm.depth_,
                     .pass_depth = pass_depth,
                     .element_bytes = size,
                     .panel_width = width,
                     .simd = simd,
                     .packs_left = l.left_step > 1};
  const GemmBlocks& blocks = gemm.blocks_if_kept_ = ChooseBlocks(sizes, c.threads());
  const int64_t unit = sizes.column_unit();
  gemm.kept_strip_ = std::max<int64_t>(1, kStripBytes / (std::max<int64_t>(1, pass_depth) * size * unit)) * unit;
  if (const void* panels = gemm.kept_.ready(); panels == nullptr) {
    sizes.packs_right = true;
    gemm.blocks_if_packing_ = ChooseBlocks(sizes, c.threads());
    gemm.packing_strip_ = pass_depth >= kDeepPass ? unit : gemm.kept_strip_;
    gemm.strip_bytes_ = RoundUp(std::min(gemm.packing_strip_, gemm.padded_columns_) * pass_depth * size, kAlignment);
  } else if (l.rows <= kGemmRows && l.row_starts.rank() == 1 && l.segments.size() == 1 && l.products.size() == 1 &&
             l.left_step == 1 && blocks.across == 1) {
    gemm.one_tile_ = {panels, l.segments[0], l.row_starts.inner().strides[0] * size, l.columns,
                      static_cast<int>(l.rows)};
  }
  // An odd number of cache lines keeps the rows from evicting each other.
  if (l.left_step > 1) gemm.turned_stride_ = (CeilDiv(pass_depth * size, kAlignment) | 1) * kAlignment / size;
  gemm.worker_bytes_ =
      gemm.strip_bytes_ + std::max(blocks.rows, gemm.blocks_if_packing_.rows) * gemm.turned_stride_ * size;
  gemm.scratch_ = c.Reserve(c.threads() * gemm.worker_bytes_);
  return gemm;
}

// The passes depend on the depth alone, and so do the order of summation and the bits of the result.
void Gemm::SplitDepth() {
  for (const Segment segment : layout_.segments) depth_ += segment.length;
  const int64_t count = std::max<int64_t>(1, CeilDiv(depth_ * size_, kPassBytes)), longest = CeilDiv(depth_, count);
  absl::InlinedVector<Segment, 16> segments;
  passes_.reserve(count);
  passes_.emplace_back();
  for (Segment rest : layout_.segments) {
    while (rest.length > 0) {
      if (passes_.back().depth == longest) {
        passes_.push_back({.first_segment = segments.size(), .start = passes_.back().start + longest});
      }
      Pass& pass = passes_.back();
      const int64_t length = std::min(longest - pass.depth, rest.length);
      if (pass.depth > 0 && segments.back().offset + segments.back().length == rest.offset) {
        segments.back().length += length;
      } else {
        segments.push_back({rest.offset, length});
      }
      rest = {rest.offset + length, rest.length - length};
      pass.depth += length;
      pass.end_segment = segments.size();
    }
  }
  layout_.segments.assign(segments.begin(), segments.end());
}

void Gemm::Pack(const char* right, int64_t matrix, const Pass& pass, int64_t column, int64_t columns, char* to) const {
  const GemmLayout& l = layout_;
  const int64_t width = kernels_.panel_width, run_rows = depth_ / l.right_runs;
  for (const int64_t end = column + columns; column < end && pass.depth > 0; column += width) {
    const char* from = right + (matrix * l.right_matrix_stride + column * l.right_column_stride) * size_;
    if (end - column < width) std::memset(to, 0, pass.depth * width * size_);
    for (int64_t k = pass.start, rows = 0; k < pass.start + pass.depth; k += rows, to += rows * width * size_) {
      rows = std::min(run_rows - k % run_rows, pass.start + pass.depth - k);
      CopyBlock(dtype_, size_, from + (k / run_rows * l.right_run_stride + k % run_rows * l.right_row_stride) * size_,
                to, {rows, {l.right_row_stride, width}}, {std::min(width, end - column), {l.right_column_stride, 1}});
    }
  }
}

absl::StatusOr<Tensor> Gemm::Packed(const void* right) const {
  HR_ASSIGN_OR_RETURN(Tensor packed, Tensor::Allocate(dtype_, {layout_.right_matrices, depth_, padded_columns_}));
  for (int64_t matrix = 0; matrix < layout_.right_matrices; ++matrix) {
    for (const Pass& pass : passes_) {
      Pack(static_cast<const char*>(right), matrix, pass, 0, layout_.columns,
           static_cast<char*>(packed.raw()) + PackedOffset(matrix, pass, 0));
    }
  }
  return packed;
}

void Gemm::RunOneTile(const RunContext& run, const void* left, void* output) const {
  const OneTile& one = *one_tile_;  // NOLINT(bugprone-unchecked-optional-access): Run has checked
  Finishers finishers;
  std::array<const void*, kGemmRows> rows;
  for (int r = 0; r < one.rows; ++r) rows[r] = static_cast<const char*>(left) + r * one.row_bytes;
  kernels_.gemm({.rows = rows.data(),
                 .num_rows = one.rows,
                 .segments = {&one.segment, 1},
                 .panels = one.panels,
                 .panel_stride = one.segment.length * kernels_.panel_width,
                 .columns = one.columns,
                 .to = {.output = output, .stride = one.columns, .finishers = epilogue_.Resolve(run, finishers)},
                 .ahead = static_cast<const char*>(one.panels)});
  epilogue_.Complete(run, 0, one.rows, one.columns);
}

void Gemm::RunBlocks(RunContext& run, const void* left, void* output) const {
  Tensor holder;
  const void* packed = kept_.Find(run, holder, [&](const void* right) { return Packed(right); });
  Finishers finishers;
  const Job job = {
      .run = run,
      .blocks = packed != nullptr ? blocks_if_kept_ : blocks_if_packing_,
      .left = static_cast<const char*>(left),
      .right = run.input<char>(layout_.right_input),
      .packed = static_cast<const char*>(packed),
      .to = {.output = output, .stride = layout_.output_stride, .finishers = epilogue_.Resolve(run, finishers)}};
  const int64_t count = std::ssize(layout_.products) * job.blocks.down * job.blocks.across;
  run.ParallelFor(count, job.blocks.cost, [&](int64_t begin, int64_t end, int worker) {
    for (int64_t i = begin; i < end; ++i) RunBlock(job, i, worker);
  });
}

void Gemm::RunBlock(const Job& job, int64_t index, int worker) const {
  const GemmBlocks::Corner corner = job.blocks.CornerOf(index);
  const GemmLayout::Product& product = layout_.products[corner.product];
  const int64_t width = kernels_.panel_width, end = std::min(corner.column + job.blocks.columns, layout_.columns);
  const int64_t start = product.output + corner.row * job.to.stride;
  const char* left = job.left + product.left * size_;
  char* room = job.run.scratch<char>(scratch_ + worker * worker_bytes_);

  Epilogue::Fetch(job.to.finishers, (product.column + corner.column) * size_, (product.column + end) * size_);

  std::array<const void*, kMostBlockRows> rows;
  GemmStrip strip = {.rows = rows.data(), .num_rows = std::min(job.blocks.rows, layout_.rows - corner.row)};
  if (turned_stride_ == 0) ListRows(layout_.row_starts, corner.row, strip.num_rows, left, size_, rows.data());
  for (const Pass& pass : passes_) {
    const bool is_last = &pass == &passes_.back();
    const Segment turned = {0, pass.depth};
    strip.segments =
        absl::MakeSpan(layout_.segments).subspan(pass.first_segment, pass.end_segment - pass.first_segment);
    if (turned_stride_ > 0) {
      CopyBlock(dtype_, size_, left + (pass.start * layout_.left_step + corner.row) * size_, room + strip_bytes_,
                {strip.num_rows, {1, turned_stride_}}, {pass.depth, {layout_.left_step, 1}});
      for (int64_t r = 0; r < strip.num_rows; ++r) rows[r] = room + strip_bytes_ + r * turned_stride_ * size_;
      strip.segments = {&turned, 1};
    }
    strip.panel_stride = pass.depth * width;
    strip.to = job.to;
    strip.to.accumulate = pass.start > 0;
    if (!is_last) strip.to.finishers = nullptr;
    for (int64_t column = corner.column; column < end; column += strip.columns) {
      strip.columns = std::min(job.packed != nullptr ? kept_strip_ : packing_strip_, end - column);
      strip.to.index = start + column;
      strip.to.column = product.column + column;
      if (job.packed == nullptr) Pack(job.right, product.right_matrix, pass, column, strip.columns, room);
      strip.panels = job.packed != nullptr ? job.packed + PackedOffset(product.right_matrix, pass, column) : room;
      if (column + strip.columns < end) {
        FetchMeanwhile(job, product.right_matrix, pass, column + strip.columns, strip);
      } else if (!is_last) {
        FetchMeanwhile(job, product.right_matrix, (&pass)[1], corner.column, strip);
      } else {
        FetchMeanwhile(job, product.right_matrix, passes_[0], job.blocks.CornerOf(index + 1).column, strip);
      }
      kernels_.gemm(strip);
    }
  }
  epilogue_.Complete(job.run, start + corner.column, strip.num_rows, end - corner.column);
}

// Has `strip` fetch the one at `pass` and `column`, or what that will be packed from.
void Gemm::FetchMeanwhile(const Job& job, int64_t matrix, const Pass& pass, int64_t column, GemmStrip& strip) const {
  if (job.packed != nullptr) {
    return strip.FetchPanels(job.packed + PackedOffset(matrix, pass, column), kernels_.panel_width, size_);
  }
  const int64_t down = layout_.right_row_stride * size_, across = layout_.right_column_stride * size_;
  strip.ahead = job.right + matrix * layout_.right_matrix_stride * size_ + pass.start * down + column * across;
  strip.ahead_step = down == size_ ? kAlignment : down;
  // Of a transposed matrix, only whole columns lie evenly.
  const bool is_even = layout_.right_runs == 1 && (down != size_ || passes_.size() == 1);
  strip.ahead_end = strip.ahead + (!is_even ? 0 : down == size_ ? strip.columns * across : pass.depth * down);
}

}  // namespace hr::cpu
