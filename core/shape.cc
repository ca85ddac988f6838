#include "core/shape.h"

#include <algorithm>
#include <limits>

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
  return has_rank_ && std::ranges::all_of(sizes_, [](int64_t size) { return size >= 0; });
}

int64_t Shape::num_elements() const {
  Dim count = has_rank_ ? 1 : -1;
  for (const int64_t size : sizes_) count = count * size;
  return count.size();
}

Shape Shape::Sub(int begin, int end) const {
  if (!has_rank_) return *this;
  const auto place = [&](int axis) { return std::clamp(axis < 0 ? axis + rank() : axis, 0, rank()); };
  return Shape(absl::MakeSpan(sizes_).subspan(place(begin), std::max(0, place(end) - place(begin))));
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
  Shape result = a.rank() >= b.rank() ? a : b;
  for (int axis = -std::min(a.rank(), b.rank()); axis < 0; ++axis) {
    if (a[axis] == 1 || b[axis] == 1) {
      result.Set(axis, a[axis] == 1 ? b[axis] : a[axis]);
    } else if (a.dim(axis).CouldBe(b.dim(axis))) {
      result.Set(axis, a.dim(axis).Or(b.dim(axis)));
    } else {
      return std::nullopt;
    }
  }
  return result;
}

Ints Strides(const Shape& shape) {
  Ints strides(shape.rank(), 1);
  for (int axis = shape.rank() - 1; axis > 0; --axis) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

Ints BroadcastStrides(const Shape& shape, int rank) {
  Ints strides = Strides(shape);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == 1) strides[axis] = 0;
  }
  strides.insert(strides.begin(), rank - shape.rank(), 0);
  return strides;
}

}  // namespace hr
