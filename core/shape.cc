#include "core/shape.h"

#include <algorithm>
#include <functional>
#include <limits>
#include <numeric>

#include "absl/strings/str_cat.h"

namespace hr {

constexpr int64_t kSaturated = std::numeric_limits<int64_t>::max();

Dim operator+(Dim a, Dim b) {
  if (!a.known() || !b.known()) return {};
  int64_t sum = 0;
  return __builtin_add_overflow(a.size_, b.size_, &sum) ? kSaturated : sum;
}

Dim operator*(Dim a, Dim b) {
  if (a.size_ == 0 || b.size_ == 0) return 0;
  if (!a.known() || !b.known()) return {};
  int64_t product = 0;
  return __builtin_mul_overflow(a.size_, b.size_, &product) ? kSaturated : product;
}

Shape::Shape(std::initializer_list<Dim> dims) {
  for (const Dim dim : dims) Append(dim);
}

Shape::Shape(absl::Span<const int64_t> sizes) {
  for (const int64_t size : sizes) Append(size);
}

Shape Shape::Unknown() {
  Shape shape;
  shape.has_rank_ = false;
  return shape;
}

Shape Shape::OfRank(int rank) { return rank < 0 ? Unknown() : Shape(Ints(rank, -1)); }

bool Shape::known() const {
  int64_t signs = 0;
  for (const int64_t size : sizes_) signs |= size;
  return has_rank_ && signs >= 0;
}

int64_t Shape::num_elements() const {
  int64_t count = has_rank_ ? 1 : -1;
  for (const int64_t size : sizes_) {
    // Planning asks very often, so Dim's careful arithmetic is kept for the shapes that need it.
    if (size < 0 || __builtin_mul_overflow(count, size, &count)) [[unlikely]] {
      return std::accumulate(sizes_.begin(), sizes_.end(), Dim(1), std::multiplies<Dim>()).size();
    }
  }
  return count;
}

Shape Shape::Sub(int begin, int end) const {
  Shape part;
  part.has_rank_ = has_rank_;
  const int count = static_cast<int>(sizes_.size());
  const auto place = [&](int axis) { return std::clamp(axis < 0 ? axis + count : axis, 0, count); };
  for (int axis = place(begin), last = place(end); axis < last; ++axis) part.sizes_.push_back(sizes_[axis]);
  return part;
}

Shape& Shape::Set(int axis, Dim dim) {
  if (has_rank_) sizes_[axis < 0 ? axis + rank() : axis] = dim.size();
  return *this;
}

Shape& Shape::Insert(int axis, Dim dim) {
  if (has_rank_) sizes_.insert(sizes_.begin() + axis, dim.size());
  return *this;
}

Shape& Shape::Erase(int axis) {
  if (has_rank_) sizes_.erase(sizes_.begin() + axis);
  return *this;
}

Shape& Shape::Append(Dim dim) {
  if (has_rank_) sizes_.push_back(dim.size());
  return *this;
}

Shape& Shape::Append(const Shape& tail) {
  if (!tail.has_rank_) return *this = tail;
  for (const int64_t size : tail.sizes_) Append(size);
  return *this;
}

bool Shape::CouldBe(const Shape& other) const {
  return !has_rank_ || !other.has_rank_ ||
         std::ranges::equal(sizes_, other.sizes_, [](Dim a, Dim b) { return a.CouldBe(b); });
}

std::string Shape::ToString() const {
  if (!has_rank_) return "[...]";
  std::string text = "[";
  for (int axis = 0; axis < rank(); ++axis) absl::StrAppend(&text, axis > 0 ? ", " : "", dim(axis));
  return text + "]";
}

std::optional<Shape> Merge(const Shape& a, const Shape& b) {
  if (!a.CouldBe(b)) return std::nullopt;
  Shape merged = a.has_rank() ? a : b;
  for (int axis = 0; axis < merged.rank(); ++axis) merged.Set(axis, a.dim(axis).Or(b.dim(axis)));
  return merged;
}

std::optional<Shape> Broadcast(const Shape& a, const Shape& b) {
  if (!a.has_rank() || !b.has_rank()) return Shape::Unknown();
  const bool a_is_longer = a.sizes().size() >= b.sizes().size();
  const Shape &longer = a_is_longer ? a : b, &shorter = a_is_longer ? b : a;
  std::optional<Shape> result = longer;
  for (int axis = longer.rank() - shorter.rank(); const int64_t other : shorter.sizes()) {
    if (const int64_t own = longer.sizes()[axis]; other != own && other != 1) {
      if (own != 1 && !Dim(own).CouldBe(other)) return std::nullopt;
      if (own == 1 || own < 0) result->Set(axis, other);
    }
    ++axis;
  }
  return result;
}

Ints Strides(const Shape& shape) {
  Ints strides(shape.rank(), 1);
  for (int axis = shape.rank() - 1; axis > 0; --axis) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

Ints BroadcastStrides(const Shape& shape, int rank) {
  Ints strides(rank, 0);
  int64_t stride = 1;
  for (int axis = shape.rank() - 1; axis >= 0; stride *= shape[axis--]) {
    if (shape[axis] != 1) strides[rank - shape.rank() + axis] = stride;
  }
  return strides;
}

}  // namespace hr
