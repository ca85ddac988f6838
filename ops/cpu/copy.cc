#include "ops/cpu/copy.h"

#include <cstring>

#include "core/elements.h"
#include "core/memory.h"

namespace hr::cpu {
namespace {

constexpr int64_t kBlockBytes = 16 * 1024;
constexpr int64_t kTransposedSide = 32;  // both sides of such a block stay in the L1 cache

// Sizes and strides are those of the block, the strides in elements.
template <int64_t kSize>
void CopyWords(const char* from, char* to, Axis<2> rows, Axis<2> columns) {
  if (columns.size < 8 && rows.size > columns.size) std::swap(rows, columns);  // the longer loop goes inside
  for (int64_t r = 0; r < rows.size; ++r, from += rows.strides[0] * kSize, to += rows.strides[1] * kSize) {
    for (int64_t i = 0; i < columns.size; ++i) {
      std::memcpy(to + i * columns.strides[1] * kSize, from + i * columns.strides[0] * kSize, kSize);
    }
  }
}

using Quad = uint32_t __attribute__((vector_size(16)));

// The address need not be aligned.
Quad LoadQuad(const char* from) {
  Quad quad;
  std::memcpy(&quad, from, sizeof quad);
  return quad;
}
void StoreQuad(char* to, Quad quad) { std::memcpy(to, &quad, sizeof quad); }

// Each row is so many quads. Calling memcpy would take longer than copying them.
void CopyShortRows(const char* from, char* to, Axis<2> rows, int64_t size, int64_t quads) {
  for (int64_t r = 0; r < rows.size; ++r, from += rows.strides[0] * size, to += rows.strides[1] * size) {
    for (int64_t at = 0; at < 16 * quads; at += 32) {
      const Quad first = LoadQuad(from + at), second = LoadQuad(from + at + 16);
      StoreQuad(to + at, first);
      StoreQuad(to + at + 16, second);
    }
  }
}

// For 4-byte words that are contiguous along the rows' axis in the source, and along the columns' in the target.
void TransposeWords(const char* from, char* to, Axis<2> rows, Axis<2> columns) {
  const int64_t down = columns.strides[0] * 4, across = rows.strides[1] * 4;
  constexpr int kLinesAhead = 16;
  const int64_t height = rows.size & -4, width = columns.size & -4;
  const auto turn = [=](int64_t r, int64_t c) __attribute__((always_inline)) {
    const auto in = [&](int i) { return LoadQuad(from + (c + i) * down + r * 4); };
    const auto out = [&](int i, Quad quad) { StoreQuad(to + (r + i) * across + c * 4, quad); };
    const Quad a = in(0), b = in(1), x = in(2), y = in(3);
    const Quad ab0 = __builtin_shufflevector(a, b, 0, 4, 1, 5), ab1 = __builtin_shufflevector(a, b, 2, 6, 3, 7);
    const Quad xy0 = __builtin_shufflevector(x, y, 0, 4, 1, 5), xy1 = __builtin_shufflevector(x, y, 2, 6, 3, 7);
    out(0, __builtin_shufflevector(ab0, xy0, 0, 1, 4, 5));
    out(1, __builtin_shufflevector(ab0, xy0, 2, 3, 6, 7));
    out(2, __builtin_shufflevector(ab1, xy1, 0, 1, 4, 5));
    out(3, __builtin_shufflevector(ab1, xy1, 2, 3, 6, 7));
  };
  // Four lines of the side whose lines lie further apart are finished at a time, as more might evict each other.
  if (std::abs(down) >= std::abs(across)) {
    for (int64_t c = 0; c < width; c += 4) {
      for (int64_t r = 0; r < height; r += 4) {
        __builtin_prefetch(from + (c + kLinesAhead + r / 4 % 4) * down + r * 4);
        turn(r, c);
      }
    }
  } else {
    for (int64_t r = 0; r < height; r += 4) {
      for (int64_t c = 0; c < width; c += 4) turn(r, c);
    }
  }
  CopyWords<4>(from + height * 4, to + height * across, {rows.size - height, rows.strides}, columns);
  CopyWords<4>(from + width * down, to + width * 4, {height, rows.strides}, {columns.size - width, columns.strides});
}

}  // namespace

void CopyBlock(DType dtype, int64_t size, const char* from, char* to, Axis<2> rows, Axis<2> columns) {
  const bool long_rows = columns.strides[1] == 1 && columns.size >= 8;
  const int64_t bytes = columns.size * size;
  if (columns.strides == std::array<int64_t, 2>{1, 1} && bytes % 32 == 0 && bytes <= 256 && dtype != kString) {
    CopyShortRows(from, to, rows, size, bytes / 16);
  } else if (size == 4 && rows.strides[0] == 1 && columns.strides[1] == 1 && columns.strides[0] > 1 && rows.size >= 4) {
    TransposeWords(from, to, rows, columns);
  } else if (long_rows && (columns.strides[0] == 0 || (columns.strides[0] == 1 && dtype != kString))) {
    for (int64_t r = 0; r < rows.size; ++r, from += rows.strides[0] * size, to += rows.strides[1] * size) {
      if (columns.strides[0] == 1) {
        std::memcpy(to, from, columns.size * size);
      } else {
        FillElements(dtype, from, to, columns.size);
      }
    }
  } else if (dtype == kString) {
    for (int64_t i = 0; i < rows.size * columns.size; ++i) {
      const auto place = [&](int side) {
        return (i / columns.size * rows.strides[side] + i % columns.size * columns.strides[side]) * size;
      };
      CopyElements(dtype, from + place(0), to + place(1), 1);
    }
  } else {
    const auto copy = size == 4   ? CopyWords<4>
                      : size == 8 ? CopyWords<8>
                      : size == 1 ? CopyWords<1>
                      : size == 2 ? CopyWords<2>
                                  : CopyWords<16>;
    copy(from, to, rows, columns);
  }
}

StridedCopy::StridedCopy(DType dtype, const Ints& sizes, const Strided& from, const Strided& to)
    : dtype_(dtype), size_(SizeOf(dtype)), from_offset_(from.offset), to_offset_(to.offset) {
  for (size_t axis = 0; axis < sizes.size(); ++axis) outer_.Add(sizes[axis], {from.strides[axis], to.strides[axis]});
  const bool empty = outer_.count() == 0;
  columns_ = outer_.TakeInner();
  if (empty) return;

  // In a transposition, the rows of a block run along the axis on which the source is contiguous.
  int along = outer_.rank() - 1;
  const bool transposes = std::abs(columns_.strides[0]) > 1;
  for (int axis = 0; transposes && axis < outer_.rank(); ++axis) {
    if (outer_[axis].strides[0] == 1) along = axis;
  }
  rows_ = outer_.Take(along);
  const int64_t elements = kBlockBytes / size_;
  block_columns_ =
      std::min(columns_.size, transposes ? elements / std::min(rows_.size, elements / kTransposedSide) : elements);
  block_rows_ = std::min(rows_.size, elements / block_columns_);
  blocks_ = outer_.count() * CeilDiv(rows_.size, block_rows_) * CeilDiv(columns_.size, block_columns_);
}

bool StridedCopy::contiguous() const {
  const bool in_order = columns_.size == 1 || columns_.strides == std::array<int64_t, 2>{1, 1};
  return blocks_ > 0 && outer_.count() == 1 && rows_.size == 1 && in_order;
}

void StridedCopy::Run(RunContext& run, const void* from_data, void* to_data) const {
  const char* from = static_cast<const char*>(from_data) + from_offset_ * size_;
  char* to = static_cast<char*>(to_data) + to_offset_ * size_;
  if (blocks_ == 0) return;
  if (blocks_ == 1) return CopyBlock(dtype_, size_, from, to, rows_, columns_);
  // Strings allocate, and so may throw, which a pool thread must not.
  if (dtype_ == kString) return RunBlocks(from, to, 0, blocks_);
  const int64_t cost =
      20 + block_rows_ * (columns_.strides[0] == 1 ? 8 + block_columns_ * size_ / 12 : block_columns_ * 2);
  run.ParallelFor(blocks_, cost, [&](int64_t begin, int64_t end, int) { RunBlocks(from, to, begin, end); });
}

void StridedCopy::RunBlocks(const char* from, char* to, int64_t begin, int64_t end) const {
  const int64_t across = CeilDiv(columns_.size, block_columns_), per_plane = across * CeilDiv(rows_.size, block_rows_);
  Odometer<2> plane(outer_, begin / per_plane);
  int64_t row = begin % per_plane / across * block_rows_, column = begin % across * block_columns_;
  for (int64_t block = begin; block < end; ++block) {
    const auto place = [&](int side) {
      return (plane.offset(side) + row * rows_.strides[side] + column * columns_.strides[side]) * size_;
    };
    CopyBlock(dtype_, size_, from + place(0), to + place(1), {std::min(block_rows_, rows_.size - row), rows_.strides},
              {std::min(block_columns_, columns_.size - column), columns_.strides});
    column += block_columns_;
    if (column < columns_.size) continue;
    column = 0;
    row += block_rows_;
    if (row < rows_.size) continue;
    row = 0;
    plane.Next();
  }
}

}  // namespace hr::cpu
