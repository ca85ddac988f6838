#include "ops/cpu/gemm_blocks.h"

#include <algorithm>
#include <array>
#include <limits>

#include "core/memory.h"
#include "ops/cpu/tiles.h"

namespace hr::cpu {
namespace {

// Of the L2 cache.
constexpr int64_t kLeftBytes = 200 << 10;    // a block's rows of the left operand, for one pass
constexpr int64_t kOutputBytes = 192 << 10;  // the block itself

constexpr double kExchange = 8;  // cycles for a line that another thread has
constexpr double kTail = 0.1;    // of a block: how long the last thread works alone

// The cycles that a block takes. A term of a tile takes one for each row.
double Cycles(const GemmSizes& sizes, int64_t rows, int64_t columns) {
  const auto panels = static_cast<double>(CeilDiv(columns, sizes.panel_width));
  const auto depth = static_cast<double>(sizes.depth + 8), height = static_cast<double>(rows);
  // With few rows, the time goes to reading the panels.
  const double terms = std::max(height, sizes.rows > 3 ? 20. : 3.) * panels * depth * (sizes.simd ? 1 : 8);
  return 300 + terms + height * depth * (sizes.packs_left ? 0.5 : 0.1) + panels * depth * (sizes.packs_right ? 6 : 1);
}

// Large blocks fetch and pack the operands less often. Small ones let the threads finish together.
GemmBlocks Search(const GemmSizes& sizes, int threads) {
  const int64_t unit = sizes.column_unit();
  const int64_t row_bytes = std::max<int64_t>(1, sizes.pass_depth) * sizes.element_bytes;
  const int64_t fewest_down = CeilDiv(sizes.rows, std::clamp<int64_t>(kLeftBytes / row_bytes, 6, kMostBlockRows - 6));
  // Most steps give each thread the same rows. A cut that does not makes the threads trade halves of their tensors.
  const double exchange = kExchange *
                          static_cast<double>(sizes.rows * (sizes.depth + sizes.columns) * sizes.element_bytes) /
                          kAlignment / threads;
  GemmBlocks best;
  double least = std::numeric_limits<double>::infinity();
  for (int64_t down = fewest_down; down <= 8 * threads * fewest_down; down += 1 + down / 8) {
    // Few blocks had better be equal than be made of whole tiles.
    const int64_t rows = std::min(sizes.rows, RoundUp(CeilDiv(sizes.rows, down), down <= 2 * threads ? 2 : kGemmRows));
    const int64_t fewest_across = CeilDiv(sizes.columns * sizes.element_bytes * rows, kOutputBytes);
    for (int64_t across = fewest_across; across <= 8 * threads * fewest_across; across += 1 + across / 4) {
      const int64_t columns = RoundUp(CeilDiv(sizes.columns, across), unit);
      GemmBlocks blocks = {rows, columns, CeilDiv(sizes.rows, rows), CeilDiv(sizes.columns, columns)};
      const double each = Cycles(sizes, rows, std::min(columns, sizes.columns));
      const int64_t count = sizes.products * blocks.down * blocks.across;
      const bool threads_share_rows = sizes.products * blocks.down % threads != 0;
      blocks.by_columns = threads_share_rows && sizes.columns > sizes.rows;
      const double all = each * (static_cast<double>(CeilDiv(count, threads)) + (threads > 1 ? kTail : 0)) +
                         (threads_share_rows && blocks.down < 4 * threads ? exchange : 0);
      blocks.cost = static_cast<int64_t>(each);
      if (all < least) best = blocks;
      least = std::min(least, all);
      if (columns == unit) break;
    }
    if (rows <= kGemmRows) break;
  }
  return best;
}

}  // namespace

// A model's layers repeat a few sizes, so the latest answers are remembered.
GemmBlocks ChooseBlocks(const GemmSizes& sizes, int threads) {
  struct Answer {
    GemmSizes sizes = {};
    int threads = 0;
    GemmBlocks blocks;
  };
  thread_local struct {
    std::array<Answer, 16> answers;
    size_t count = 0;
  } latest;
  for (const Answer& answer : latest.answers) {
    if (answer.sizes == sizes && answer.threads == threads) return answer.blocks;
  }
  Answer& oldest = latest.answers[latest.count++ % latest.answers.size()];
  oldest = {sizes, threads, Search(sizes, threads)};
  return oldest.blocks;
}

}  // namespace hr::cpu
