// The innermost kernels of matrix multiplication and convolution. Each keeps a tile of the output in registers
// until it is finished.
#pragma once

#include <array>
#include <cstdint>

#include "absl/types/span.h"
#include "core/dtype.h"

namespace hr::cpu {

// A step of an epilogue that is simple enough to apply in registers.
struct Finisher {
  enum Kind : uint8_t { kAddRow, kSubRow, kMulRow, kAddWhole, kAddNumber, kMulNumber, kAtLeast, kAtMost };

  Kind kind;
  const void* data;  // one element for each column, or for each element of the output
  double number;
};

// Where a tile goes within a row-major output.
struct Destination {
  void* output;
  int64_t stride;   // between rows
  int64_t index;    // of the tile's first element
  int64_t column;   // of the same
  bool accumulate;  // add to what is there, before the finishers
  absl::Span<const Finisher> finishers;
};

// A stretch of a row of the left operand, which need not be contiguous as a whole: in a convolution, it is a window.
struct Segment {
  int64_t offset;
  int64_t length;
};

inline constexpr int kGemmRows = 6;

// A few rows of the left operand, times some panels of the right one. A panel is `panel_width` columns, row-major.
struct GemmTile {
  std::array<const void*, kGemmRows> rows;
  int num_rows;
  absl::Span<const Segment> segments;
  const void* panels;
  int64_t panel_stride;
  int64_t columns;
  Destination to;
};

inline constexpr int kDepthwisePixels = 4;

// Some neighbouring pixels of a depthwise convolution. They go in groups of kDepthwisePixels.
struct DepthwiseTile {
  const void* const* taps;  // [num_taps][kDepthwisePixels]: the input pixels of the first group
  int64_t num_taps;
  int64_t advance;  // in elements, from one group's input to the next one's
  int64_t pixels;
  const void* weights;  // [num_taps][channels]
  Destination to;       // its stride is the number of channels
};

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
  void (*gemm)(const GemmTile&);
  void (*depthwise)(const DepthwiseTile&);  // null for the types that have no SIMD kernels, and so take no finishers
  void (*filter)(const FilterTile&);        // null for the same
};

// For any number type but the halves.
TileKernels FindTileKernels(DType dtype);

}  // namespace hr::cpu
