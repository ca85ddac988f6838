// Walks the elements of an array in row-major order, keeping track of their offsets in N strided buffers.
#pragma once

#include <array>
#include <cstdint>

#include "absl/container/inlined_vector.h"

namespace hr::cpu {

template <int N>
struct Axis {
  int64_t size;
  std::array<int64_t, N> strides;
};

template <int N>
class Axes {
 public:
  // Adds an inner axis. One that continues the last in every buffer is joined to it.
  void Add(int64_t size, std::array<int64_t, N> strides) {
    if (size == 1) return;
    bool continues = true;
    for (int i = 0; i < N; ++i) continues &= inner().strides[i] == size * strides[i];
    if (continues || inner().size == 1) {
      axes_.back() = {inner().size * size, strides};
    } else {
      axes_.push_back({size, strides});
    }
  }

  // Removes the innermost axis. There is always one, if only of size 1.
  Axis<N> TakeInner() { return Take(rank() - 1); }
  Axis<N> Take(int i) {
    const Axis<N> axis = axes_[i];
    axes_.erase(axes_.begin() + i);
    if (axes_.empty()) axes_.push_back({1, {}});
    return axis;
  }

  const Axis<N>& inner() const { return axes_.back(); }
  const Axis<N>& operator[](int i) const { return axes_[i]; }
  int rank() const { return static_cast<int>(axes_.size()); }
  int64_t count() const {
    int64_t count = 1;
    for (const Axis<N>& axis : axes_) count *= axis.size;
    return count;
  }

 private:
  absl::InlinedVector<Axis<N>, 4> axes_ = {{1, {}}};
};

template <int N>
class Odometer {
 public:
  // The axes must not be empty, and must outlive this.
  Odometer(const Axes<N>& axes, int64_t index) : axes_(axes) {
    for (int a = axes.rank() - 1; a >= 0; --a) {
      place_[a] = 0;
      if (index == 0) continue;
      place_[a] = index % axes[a].size;
      index /= axes[a].size;
      Move(a, place_[a]);
    }
  }

  int64_t offset(int buffer = 0) const { return offsets_[buffer]; }

  // After the last element comes the first.
  void Next() {
    for (int a = axes_.rank() - 1; a >= 0; --a) {
      if (++place_[a] < axes_[a].size) return Move(a, 1);
      Move(a, 1 - place_[a]);
      place_[a] = 0;
    }
  }

 private:
  void Move(int axis, int64_t steps) {
    for (int i = 0; i < N; ++i) offsets_[i] += steps * axes_[axis].strides[i];
  }

  const Axes<N>& axes_;
  std::array<int64_t, N> offsets_ = {};
  std::array<int64_t, 64> place_;  // no axis has size 1, so more would overflow the count
};

}  // namespace hr::cpu
