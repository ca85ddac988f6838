// The gradient of a filter is the product of the transposed windows and the output's gradient. The windows are read
// where they lie, and the gradient is packed one small panel at a time.
//
// The sums are long and their results few, so the pixels are cut into slabs, whose sums are added up at the end. The
// cut depends on the shapes alone, and so do the bits of the result.
#include <algorithm>
#include <cstring>

#include "core/memory.h"
#include "ops/cpu/copy.h"
#include "ops/cpu/depthwise.h"
#include "ops/cpu/padded_images.h"
#include "ops/cpu/rows.h"
#include "ops/cpu/tiles.h"
#include "ops/cpu/winograd.h"

namespace hr::cpu {
namespace {

constexpr int64_t kPanelPixels = 192;  // so that a panel stays in the L1 cache while the rows go past it
constexpr int64_t kBlockRows = 64 * kGemmRows;
constexpr int64_t kSlabPixels = 4 * kPanelPixels;  // at least
constexpr int64_t kMostSlabs = 64;
constexpr int64_t kSlabsBytes = 4 << 20;

class FilterGradient {
 public:
  FilterGradient(PrepareContext& c, const Sliding& sliding, int64_t groups, int64_t filters)
      : images_(c, sliding),
        taps_(images_.Taps()),
        lines_(images_.Windows()),
        line_(lines_.TakeInner()),
        dtype_(c.output_type()),
        size_(SizeOf(dtype_)),
        kernels_(FindTileKernels(dtype_)),
        combine_(FindRowKernels(Reduction::kSum, dtype_).combine),
        depthwise_(IsDepthwise(c, sliding, groups, filters)),
        pixels_(sliding.batch * sliding.Total(&Slide::output)),
        depth_(sliding.channels / groups),
        rows_(std::ssize(taps_) * depth_),
        filters_(filters),
        columns_(depthwise_ ? filters : filters / groups) {
    const int64_t bytes = rows_ * filters_ * size_;
    slabs_ = std::clamp<int64_t>(std::min(pixels_ / kSlabPixels, kSlabsBytes / bytes), 1, kMostSlabs);
    sums_ = c.Reserve(slabs_ > 1 ? slabs_ * bytes : 0);
    panels_ = c.Reserve(Dim(c.threads()) * kPanelPixels * kernels_.panel_width * size_);
  }

  absl::Status operator()(RunContext& run) const {
    const char* images = images_.Fill(run, run.input(0));
    const int64_t width = kernels_.panel_width, elements = rows_ * filters_;
    const int64_t per_group = CeilDiv(columns_, width), panels = filters_ / columns_ * per_group;
    const int64_t blocks = CeilDiv(rows_, kBlockRows);
    char* sums = slabs_ > 1 ? run.scratch<char>(sums_) : run.output<char>();
    const int64_t cost = pixels_ / slabs_ * (std::min(rows_, kBlockRows) + 8);
    run.ParallelFor(slabs_ * blocks * panels, cost, [&](int64_t begin, int64_t end, int worker) {
      for (int64_t i = begin; i < end; ++i) {
        const int64_t slab = i / panels / blocks, group = i % panels / per_group, column = i % per_group * width;
        RunTask(run, {.images = images + (depthwise_ ? column : group * depth_) * size_,
                      .sums = sums + slab * elements * size_,
                      .panel = run.scratch<char>(panels_) + worker * kPanelPixels * width * size_,
                      .first_pixel = pixels_ * slab / slabs_,
                      .end_pixel = pixels_ * (slab + 1) / slabs_,
                      .first_row = i / panels % blocks * kBlockRows,
                      .column = group * columns_ + column,
                      .columns = std::min(width, columns_ - column)});
      }
    });
    if (slabs_ == 1) return absl::OkStatus();
    run.ParallelFor(rows_, slabs_ * (2 + filters_ / 4), [&](int64_t begin, int64_t end, int) {
      std::array<const void*, kMostSlabs> parts;
      for (int64_t slab = 0; slab < slabs_; ++slab) parts[slab] = sums + (slab * elements + begin * filters_) * size_;
      combine_(parts.data(), slabs_, run.output<char>() + begin * filters_ * size_, (end - begin) * filters_, 1);
    });
    return absl::OkStatus();
  }

 private:
  // One slab's sums for a block of rows and one panel of columns.
  struct Task {
    const char* images;  // at the first channel that counts
    char* sums;
    char* panel;
    int64_t first_pixel, end_pixel;
    int64_t first_row;
    int64_t column, columns;
  };

  void RunTask(const RunContext& run, const Task& task) const {
    const int64_t width = kernels_.panel_width, end_row = std::min(task.first_row + kBlockRows, rows_);
    if (task.columns < width) std::memset(task.panel, 0, kPanelPixels * width * size_);
    std::array<const void*, kBlockRows> rows;
    for (int64_t r = 0; r < RoundUp(end_row - task.first_row, kGemmRows); ++r) {
      const int64_t row = std::min(task.first_row + r, end_row - 1);
      rows[r] = task.images + (taps_[row / depth_] + row % depth_) * size_;
    }
    std::array<Segment, kPanelPixels> segments;
    FilterTile tile = {.step = line_.strides[0],
                       .panel = task.panel,
                       .columns = task.columns,
                       .depthwise = depthwise_,
                       .to = {.output = task.sums, .stride = filters_}};
    for (int64_t pixel = task.first_pixel; pixel < task.end_pixel; pixel += kPanelPixels) {
      const int64_t count = std::min(kPanelPixels, task.end_pixel - pixel);
      CopyBlock(dtype_, size_, run.input<char>(2) + (pixel * filters_ + task.column) * size_, task.panel,
                {count, {filters_, width}}, {task.columns, {1, 1}});
      tile.segments = {segments.data(), ListSegments(pixel, count, segments.data())};
      tile.to.accumulate = pixel > task.first_pixel;
      for (int64_t row = task.first_row; row < end_row; row += kGemmRows) {
        std::copy_n(&rows[row - task.first_row], kGemmRows, tile.rows.begin());
        tile.num_rows = static_cast<int>(std::min<int64_t>(kGemmRows, end_row - row));
        tile.to.index = row * filters_ + task.column;
        kernels_.filter(tile);
      }
    }
  }

  // Where the windows of `count` pixels start, line by line. Returns the number of segments.
  size_t ListSegments(int64_t pixel, int64_t count, Segment* segments) const {
    Odometer<1> line(lines_, pixel / line_.size);
    size_t listed = 0;
    for (int64_t place = pixel % line_.size; count > 0; place = 0, line.Next()) {
      segments[listed] = {line.offset() + place * line_.strides[0], std::min(count, line_.size - place)};
      count -= segments[listed++].length;
    }
    return listed;
  }

  PaddedImages images_;
  std::vector<int64_t> taps_;
  Axes<1> lines_;  // of windows that are evenly spaced
  Axis<1> line_;
  DType dtype_;
  int64_t size_;  // of an element
  TileKernels kernels_;
  decltype(RowKernels::combine) combine_;
  bool depthwise_;

  int64_t pixels_;
  int64_t depth_;  // the channels of a group
  int64_t rows_;
  int64_t filters_;
  int64_t columns_;  // the filters that share their rows
  int64_t slabs_ = 1;
  int64_t sums_ = 0;  // in scratch memory
  int64_t panels_ = 0;
};

}  // namespace

absl::StatusOr<Kernel> PrepareFilterGradient(PrepareContext& c, const Sliding& sliding, int64_t groups,
                                             int64_t filters) {
  WinogradKernel winograd = groups == 1 ? PrepareWinogradGradient(c, sliding, filters) : nullptr;
  return [winograd = std::move(winograd), direct = FilterGradient(c, sliding, groups, filters)](RunContext& run) {
    return winograd && winograd(run, run.input(0)) ? absl::OkStatus() : direct(run);
  };
}

}  // namespace hr::cpu
