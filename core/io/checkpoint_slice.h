// Slices: the boxes into which a partitioned variable is cut.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/tensor.h"

namespace hr {

struct Extent {
  static constexpr int64_t kWhole = -1;

  int64_t start = 0;
  int64_t length = kWhole;
};

// A box within a tensor of shape `whole`.
struct TensorSlice {
  // All of the tensor.
  explicit TensorSlice(const Shape& whole) : whole(whole), extents(whole.rank()) {}

  // From TensorFlow's "4 6 0,2:-", which is rows 0 and 1 of a [4, 6] tensor. An empty spec gives nothing.
  static absl::StatusOr<std::optional<TensorSlice>> Parse(std::string_view spec);

  // Whether it has an extent for each axis, and lies within the tensor. All that follows needs this.
  bool fits() const;
  Shape shape() const;
  TensorSlice Intersection(const TensorSlice& other) const;
  // What a checkpoint's index lists it under.
  std::string Key(std::string_view tensor) const;

  Shape whole;
  std::vector<Extent> extents;
};

// Copies what two slices of one tensor have in common. `from` and `to` hold their elements.
void CopyOverlap(const TensorSlice& source, const Tensor& from, const TensorSlice& target, const Tensor& to);

}  // namespace hr
