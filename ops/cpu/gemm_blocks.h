// How the output of a matrix product is cut into blocks for the caches and the threads. The cut never changes a result.
#pragma once

#include <cstdint>

namespace hr::cpu {

inline constexpr int64_t kMostBlockRows = 384;

struct GemmSizes {
  int64_t products;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  int64_t pass_depth;
  int64_t element_bytes;
  int64_t panel_width;
  bool simd;
  bool packs_left;  // each block copies its part of this operand
  bool packs_right;

  // Blocks and strips have a multiple of this many columns. Few rows take several panels at once.
  int64_t column_unit() const { return panel_width * (rows <= 3 ? 4 : 1); }

  bool operator==(const GemmSizes&) const = default;
};

struct GemmBlocks {
  struct Corner {
    int64_t product;
    int64_t row;
    int64_t column;
  };

  int64_t rows = 0;  // of one block
  int64_t columns = 0;
  int64_t down = 0;  // how many blocks a product has along each axis
  int64_t across = 0;
  int64_t cost = 0;  // of one block, in cycles
  // Neighbouring blocks go to one thread and share the larger operand, which so stays in that thread's cache.
  bool by_columns = false;

  Corner CornerOf(int64_t index) const {
    if (down * across == 1) return {index, 0, 0};
    const int64_t block = index % (down * across);
    return {index / (down * across), (by_columns ? block % down : block / across) * rows,
            (by_columns ? block / down : block % across) * columns};
  }
};

GemmBlocks ChooseBlocks(const GemmSizes& sizes, int threads);

}  // namespace hr::cpu
