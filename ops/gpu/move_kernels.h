// Kernels that move elements about. Each comment ends with the kernel's arguments.
#pragma once

#include "ops/gpu/anywhere.h"

namespace hr::gpu {

// Between two strided arrays. (from, to), where a null source gives zeros.
struct Copy {
  using Types = Words;

  HR_ANYWHERE int64_t count() const { return words; }

  template <class T>
  HR_ANYWHERE void Run(const Args& args, int64_t item) const {
    int64_t from = from_offset, to = to_offset;
    for (int axis = 0; axis < rank; ++axis) {
      const int64_t rest = axis + 1 < rank ? item / sizes[axis] : 0, place = item - rest * sizes[axis];
      from += place * from_strides[axis];
      to += place * to_strides[axis];
      item = rest;
    }
    args.at<T>(1)[to] = args.at<T>(0) != nullptr ? args.at<T>(0)[from] : T();
  }

  DType dtype;
  int rank;
  int64_t words, from_offset, to_offset;
  int64_t sizes[kMostAxes], from_strides[kMostAxes], to_strides[kMostAxes];  // the innermost axis comes first
};

// A list of indices, each with a coordinate for each of `limits`.
struct Picks {
  // The row-major number of the slice that index `i` names, or -1.
  HR_ANYWHERE int64_t Row(const void* indices, int64_t i, DeviceFault* fault) const {
    int64_t row = 0;
    for (int axis = 0; axis < depth; ++axis) {
      const int64_t index = ReadIndex(indices, bytes, i * depth + axis);
      if (index < 0 || index >= limits[axis]) {
        if (index >= 0 || site.kind != FaultKind::kSegment) Report(fault, site, i, index, limits[axis]);
        return -1;
      }
      row = row * limits[axis] + index;
    }
    return row;
  }

  FaultSite site;  // a negative segment is dropped, and is no fault
  int bytes;
  int depth;
  int64_t limits[kMostAxes];
};

// From [outer, rows, length] to [outer, picked, length]. So many of the outer slices as are `per_batch` share their
// indices. (params, indices, result, fault)
struct Gather {
  using Types = Words;

  HR_ANYWHERE int64_t count() const { return outer * picked * width; }

  template <class T>
  HR_ANYWHERE void Run(const Args& args, int64_t item) const {
    const int64_t slice = item / width, at = outer == 1 ? 0 : slice / picked;
    const int64_t index = outer == 1 ? slice : at / per_batch * picked + slice - at * picked;
    const int64_t row = picks.Row(args.pointers[1], index, args.at<DeviceFault>(3));
    args.at<T>(2)[item] = row < 0 ? T() : args.at<T>(0)[(at * rows + row) * width + item - slice * width];
  }

  DType dtype;
  Picks picks;
  int64_t outer, per_batch, rows, picked, width;
};

// What is sorted so that the updates of one row can be applied in their order. An index that names no row gets the key
// `rows`. (indices, keys, positions, fault)
struct RowKeys {
  using Types = Among<uint64_t>;

  HR_ANYWHERE int64_t count() const { return indices; }

  template <class T>
  HR_ANYWHERE void Run(const Args& args, int64_t item) const {
    const int64_t row = picks.Row(args.pointers[0], item, args.at<DeviceFault>(3));
    args.at<T>(1)[item] = row < 0 ? rows : row;
    args.at<int64_t>(2)[item] = item;
  }

  DType dtype = kUint64;
  Picks picks;
  int64_t indices, rows;
};

// Each element of [rows, width] collects its own updates, so the result needs no atomics and is always the same.
// Without a base, it starts from the finite identity. (base or null, updates, sorted keys, their positions, result)
struct Scatter {
  using Types = Numbers;

  HR_ANYWHERE int64_t count() const { return rows * width; }

  template <class T>
  HR_ANYWHERE void Run(const Args& args, int64_t item) const {
    const int64_t row = item / width, column = item - row * width;
    const int64_t *keys = args.at<int64_t>(2), *positions = args.at<int64_t>(3);
    int64_t first = 0;
    for (int64_t end = indices; first < end;) {
      const int64_t middle = (first + end) / 2;
      keys[middle] < row ? first = middle + 1 : end = middle;
    }
    T value = args.at<T>(0) != nullptr ? args.at<T>(0)[item] : combiner.Identity<T>(/*finite=*/true);
    for (; first < indices && keys[first] == row; ++first)
      value = combiner(value, args.at<T>(1)[positions[first] * width + column]);
    args.at<T>(4)[item] = value;
  }

  DType dtype;
  Combiner combiner;
  int64_t rows, width, indices;
};

// From [outer, inner] to [outer, depth, inner]. (indices, on, off, result)
struct OneHot {
  using Types = Words;

  HR_ANYWHERE int64_t count() const { return outer * depth * inner; }

  template <class T>
  HR_ANYWHERE void Run(const Args& args, int64_t item) const {
    const int64_t index = ReadIndex(args.pointers[0], index_bytes, item / inner / depth * inner + item % inner);
    args.at<T>(3)[item] = *args.at<T>(index == item / inner % depth ? 1 : 2);
  }

  DType dtype;
  int index_bytes;
  int64_t outer, depth, inner;
};

// Keys whose ascending order is that of TopK: the greatest first, and NaN last. (values, keys, places in their rows)
struct RankKeys {
  using Types = Numbers;

  HR_ANYWHERE int64_t count() const { return rows * width; }

  template <class T>
  HR_ANYWHERE void Run(const Args& args, int64_t item) const {
    const T x = args.at<T>(0)[item];
    using Word = decltype(scalar::Word(int64_t()));
    constexpr Word kSign = Word{1} << (8 * sizeof(T) - 1), kAll = kSign | (kSign - 1);
    Word bits = 0;
    const T plain = x == 0 ? T(0) : x;  // -0 ties with 0
    memcpy(&bits, &plain, sizeof(T));
    const Word ascending = Float<T> && (bits & kSign) != 0 ? ~bits : bits ^ kSign;
    args.at<uint64_t>(1)[item] = x != x ? kAll : ~ascending & kAll;
    args.at<int64_t>(2)[item] = item % width;
  }

  DType dtype;
  int64_t rows, width;
};

// (values, sorted places, the first k values of each row, their places)
struct TakeFirst {
  using Types = Words;

  HR_ANYWHERE int64_t count() const { return rows * k; }

  template <class T>
  HR_ANYWHERE void Run(const Args& args, int64_t item) const {
    const int64_t start = item / k * width, place = args.at<int64_t>(1)[start + item % k];
    args.at<T>(2)[item] = args.at<T>(0)[start + place];
    WriteIndex(args.pointers[3], index_bytes, item, place);
  }

  DType dtype;
  int index_bytes;
  int64_t rows, width, k;
};

}  // namespace hr::gpu
