// The innermost kernels of matrix multiplication and convolution. Each keeps a tile of the output in registers
// until it is finished.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "absl/types/span.h"
#include "core/dtype.h"
#include "core/memory.h"

namespace hr::cpu {

// The part of an epilogue that is applied in registers: whichever of these stages are there, in this order.
struct Finishers {
  enum Stage : uint8_t { kAdd, kSubtract, kMultiply, kAddAgain, kAddWhole, kAddWholeAgain, kAtLeast, kAtMost, kCount };

  // A whole has an element for each of the output's, and a bound has one in all. The others have one for each column.
  std::array<const void*, kCount> data = {};
};

// Where a tile goes within a row-major output.
struct Destination {
  void* output;
  int64_t stride;              // between rows
  int64_t index;               // of the tile's first element
  int64_t column;              // of the same
  bool accumulate;             // add to what is there, before the finishers
  const Finishers* finishers;  // may be null
};

// A stretch of a row of the left operand, which need not be contiguous as a whole: in a convolution, it is a window.
struct Segment {
  int64_t offset;
  int64_t length;
};

inline constexpr int kGemmRows = 6;
inline constexpr int kTermsPerPrefetch = 4;

// Rows of the left operand, times some panels of the right one. A panel is `panel_width` columns, row-major.
struct GemmStrip {
  const void* const* rows;
  int64_t num_rows;
  absl::Span<const Segment> segments;
  const void* panels;
  int64_t panel_stride;
  int64_t columns;
  Destination to;

  // Meanwhile what comes next is fetched into the L2 cache: a line, and then a step, for each kTermsPerPrefetch terms
  // of a tile.
  const char* ahead;
  int64_t ahead_step;
  const char* ahead_end;

  // Spreads that evenly over the work, for panels as large as these.
  void FetchPanels(const void* next, int64_t panel_width, int64_t element_bytes) {
    ahead = static_cast<const char*>(next);
    const int64_t bytes = kTermsPerPrefetch * panel_width * element_bytes;
    ahead_step = std::min<int64_t>(kAlignment, CeilDiv(bytes, CeilDiv(num_rows, kGemmRows)));
    ahead_end = ahead + CeilDiv(columns, panel_width) * panel_stride * element_bytes;
  }
};

// Some neighbouring pixels of a depthwise convolution, which go in groups.
struct DepthwiseTile {
  const void* const* inputs;  // the pixels that the first group reads
  int64_t num_taps;
  int64_t advance;  // in elements, from one group's input to the next one's
  int64_t pixels;
  const void* weights;  // [num_taps][channels]
  Destination to;       // its stride is the number of channels
};

// For any window, the inputs are [taps][pixels of a group].
inline constexpr int kDepthwisePixels = 4;
// Where the windows overlap in a regular way, each input is loaded once. The inputs are then [rows of the window][the
// columns that the group covers], and groups are whole.
inline constexpr int kSlidingPixels = 7;
using DepthwiseKernel = void (*)(const DepthwiseTile&);

// A few rows of a filter's gradient. Its sums run over pixels, which lie `step` elements apart within each segment.
struct FilterTile {
  std::array<const void*, kGemmRows> rows;  // all must be valid, even beyond `num_rows`
  int num_rows;
  absl::Span<const Segment> segments;
  int64_t step;
  const void* panel;  // the output's gradient at those pixels
  int64_t columns;    // at most those of one panel
  bool depthwise;     // each column has a channel of its own, instead of the one at which the row points
  Destination to;
};

struct TileKernels {
  int panel_width;
  void (*gemm)(const GemmStrip&);
  DepthwiseKernel depthwise;          // null for the types that have no SIMD kernels, and so take no finishers
  void (*filter)(const FilterTile&);  // null for the same
};

// For any number type but the halves.
TileKernels FindTileKernels(DType dtype);
// In float, for a window of this width and stride, without dilation. Null for the rarer ones, and for few channels.
DepthwiseKernel FindSlidingKernel(int64_t window, int64_t stride, int64_t channels);

}  // namespace hr::cpu
