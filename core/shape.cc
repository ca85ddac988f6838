#include "core/shape.h"

#include <algorithm>
#include <functional>
#include <limits>
#include <numeric>

#include "absl/strings/str_cat.h"
#include "core/dim_names.h"

namespace hr {

namespace {

constexpr int64_t kSaturated = std::numeric_limits<int64_t>::max();

// The list of names that `change` makes of another, which it gets with one for each of `rank` axes.
template <class Change>
[[gnu::noinline]] uint32_t Renamed(uint32_t list, int rank, Change change) {
  Ints numbers = DimNames::List(list);
  numbers.resize(rank);
  change(numbers);
  return DimNames::NumberOfList(std::move(numbers));
}

}  // namespace

Dim operator+(Dim a, Dim b) {
  if (!a.known() || !b.known()) return a.size_ == 0 ? b : b.size_ == 0 ? a : Dim();
  int64_t sum = 0;
  return __builtin_add_overflow(a.size_, b.size_, &sum) ? kSaturated : sum;
}

Dim operator*(Dim a, Dim b) {
  if (a.size_ == 0 || b.size_ == 0) return 0;
  if (!a.known() || !b.known()) return a.size_ == 1 ? b : b.size_ == 1 ? a : Dim();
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

Dim Shape::DimWithName(int axis) const {
  if (axis < 0) axis += rank();
  const Ints numbers = DimNames::List(names_);
  return axis < numbers.size() && numbers[axis] != 0 ? DimNames::FromNumber(numbers[axis]) : Dim(sizes_[axis]);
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
  for (int axis = place(begin), last = place(end); axis < last; ++axis) part.Append(dim(axis));
  return part;
}

Shape& Shape::Set(int axis, Dim dim) {
  if (!has_rank_) return *this;
  if (axis < 0) axis += rank();
  sizes_[axis] = dim.size();
  if (has_names() || dim.named())
    names_ = Renamed(names_, rank(), [&](Ints& all) { all[axis] = DimNames::NumberOf(dim); });
  return *this;
}

Shape& Shape::Insert(int axis, Dim dim) {
  if (!has_rank_) return *this;
  if (has_names() || dim.named())
    names_ = Renamed(names_, rank(), [&](Ints& all) { all.insert(all.begin() + axis, DimNames::NumberOf(dim)); });
  sizes_.insert(sizes_.begin() + axis, dim.size());
  return *this;
}

Shape& Shape::Erase(int axis) {
  if (has_names()) names_ = Renamed(names_, rank(), [&](Ints& all) { all.erase(all.begin() + axis); });
  if (has_rank_) sizes_.erase(sizes_.begin() + axis);
  return *this;
}

Shape& Shape::Append(Dim dim) {
  if (dim.named()) return Insert(rank(), dim);
  if (has_rank_) sizes_.push_back(dim.size());
  return *this;
}

Shape& Shape::Append(const Shape& tail) {
  if (!tail.has_rank_) return *this = tail;
  for (int axis = 0, count = tail.rank(); axis < count; ++axis) Append(tail.dim(axis));
  return *this;
}

bool Shape::CouldBe(const Shape& other) const {
  if (!has_rank_ || !other.has_rank_) return true;
  if (rank() != other.rank()) return false;
  for (int axis = 0; axis < rank(); ++axis) {
    if (!dim(axis).CouldBe(other.dim(axis))) return false;
  }
  return true;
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
  for (int axis = -shorter.rank(); axis < 0; ++axis) {
    const Dim own = longer.dim(axis), other = shorter.dim(axis);
    if (other.size() == 1 || (own.known() && own.size() == other.size())) continue;
    if (own.size() != 1 && !own.CouldBe(other)) return std::nullopt;
    result->Set(axis, own.size() == 1 ? other : own.Or(other));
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
