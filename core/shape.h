// Shapes, which may be partly known. A Tensor's shape is always wholly known.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"

namespace hr {

using Ints = absl::InlinedVector<int64_t, 6>;

// A size, a name such as "batch", or unknown. A name is an unknown size that is the same wherever it stands, and is
// taken to differ from those of other names. Arithmetic passes unknowns on, and saturates where it would overflow.
class Dim {
 public:
  constexpr Dim() = default;
  constexpr Dim(int64_t size) : size_(size < 0 ? -1 : size) {}  // negative means unknown
  template <size_t N>
  Dim(const char (&name)[N]) : Dim(Named(name)) {}
  // An empty name means unknown.
  static Dim Named(std::string_view name);

  constexpr bool known() const { return size_ >= 0; }
  constexpr int64_t size() const { return size_ < 0 ? -1 : size_; }  // -1 if unknown
  constexpr bool named() const { return size_ < -1; }
  std::string_view name() const;  // empty if it has none
  // False only if both are known or both are named, and they differ.
  constexpr bool CouldBe(Dim other) const {
    return size_ == other.size_ || !((known() && other.known()) || (named() && other.named()));
  }
  // The one that says more.
  constexpr Dim Or(Dim other) const { return known() || (named() && !other.known()) ? *this : other; }

  friend Dim operator+(Dim a, Dim b);
  friend Dim operator*(Dim a, Dim b);
  friend Dim operator/(Dim a, int64_t b) { return a.known() ? a.size_ / b : b == 1 ? a : Dim(); }

  template <class Sink>
  friend void AbslStringify(Sink& sink, Dim dim) {
    sink.Append(dim.known() ? std::to_string(dim.size_) : std::string(dim.named() ? dim.name() : "?"));
  }

 private:
  friend struct DimNames;

  int64_t size_ = -1;  // less for a name: see core/dim_names.h
};

class Shape {
 public:
  static constexpr int kMaxRank = 254;

  Shape() = default;  // a scalar
  Shape(std::initializer_list<Dim> dims);
  explicit Shape(absl::Span<const int64_t> sizes);
  static Shape Unknown();
  // Every dimension unknown; Unknown() if `rank` is negative.
  static Shape OfRank(int rank);

  bool has_rank() const { return has_rank_; }
  int rank() const { return has_rank_ ? static_cast<int>(sizes_.size()) : -1; }
  bool known() const;
  bool has_names() const { return names_ != 0; }

  // A negative axis counts from the end. dim() also serves a shape without a rank.
  Dim dim(int axis) const { return !has_rank_ ? Dim() : names_ == 0 ? Dim((*this)[axis]) : DimWithName(axis); }
  int64_t operator[](int axis) const { return sizes_[axis < 0 ? axis + sizes_.size() : axis]; }
  const Ints& sizes() const { return sizes_; }
  // -1 if unknown.
  int64_t num_elements() const;
  // The axes from `begin` up to `end`, or up to the last.
  Shape Sub(int begin, int end = kMaxRank + 1) const;

  // These leave a shape without a rank as it is.
  Shape& Set(int axis, Dim dim);
  Shape& Insert(int axis, Dim dim);
  Shape& Erase(int axis);
  Shape& Append(Dim dim);
  Shape& Append(const Shape& tail);
  Shape& ForgetNames() {
    names_ = 0;
    return *this;
  }

  // Whether some tensor has both shapes.
  bool CouldBe(const Shape& other) const;
  // Names are not compared.
  bool operator==(const Shape& other) const { return sizes_ == other.sizes_ && has_rank_ == other.has_rank_; }
  bool HasSameNames(const Shape& other) const { return names_ == other.names_; }

  // "[batch, 2, ?]", or "[...]" without a rank.
  std::string ToString() const;
  template <class Sink>
  friend void AbslStringify(Sink& sink, const Shape& shape) {
    sink.Append(shape.ToString());
  }
  template <class H>
  friend H AbslHashValue(H hash, const Shape& shape) {
    return H::combine(std::move(hash), shape.sizes_, shape.has_rank_);
  }

 private:
  Dim DimWithName(int axis) const;

  Ints sizes_;
  bool has_rank_ = true;
  uint32_t names_ = 0;  // see core/dim_names.h
};

// All that two descriptions of one shape say; nothing if they disagree.
std::optional<Shape> Merge(const Shape& a, const Shape& b);
// NumPy's broadcasting; nothing if the shapes cannot be broadcast.
std::optional<Shape> Broadcast(const Shape& a, const Shape& b);

// The distance in elements between neighbours along each axis of a known shape. Tensors are row-major.
Ints Strides(const Shape& shape);
// The strides at which a tensor of `shape` is read once it is broadcast to `rank` axes.
Ints BroadcastStrides(const Shape& shape, int rank);

}  // namespace hr
