#include "core/io/checkpoint_slice.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "core/elements.h"

namespace hr {
namespace {

// TensorFlow's order-preserving code: n one bits, then the number in two's complement in the rest of n bytes. For a
// negative number, those n bits are zeros.
void PutOrdered(int64_t number, std::string& key) {
  const int bytes = static_cast<int>(std::bit_width(static_cast<uint64_t>(number < 0 ? ~number : number))) / 7 + 1;
  for (int i = 0; i < bytes; ++i) {
    const int ones = std::clamp(bytes - 8 * i, 0, 8);
    key += static_cast<char>((number >> std::min(8 * (bytes - 1 - i), 63)) ^ (0xFF00 >> ones));
  }
}

// The place among a slice's elements of the element at `index` in the whole tensor.
int64_t Place(const TensorSlice& slice, const Ints& strides, const Ints& index) {
  int64_t place = 0;
  for (size_t axis = 0; axis < index.size(); ++axis) place += (index[axis] - slice.extents[axis].start) * strides[axis];
  return place;
}

}  // namespace

absl::StatusOr<std::optional<TensorSlice>> TensorSlice::Parse(std::string_view spec) {
  if (spec.empty()) return std::nullopt;
  const auto malformed = [&] { return Invalid("'", spec, "' is not a shape and a slice of it, such as '4 6 0,2:-'"); };
  const std::vector<std::string_view> words = absl::StrSplit(spec, ' ');
  if (words.size() > Shape::kMaxRank) return malformed();
  Ints sizes(words.size() - 1);
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (!absl::SimpleAtoi(words[i], &sizes[i]) || sizes[i] < 0) return malformed();
  }
  TensorSlice slice((Shape(sizes)));
  slice.extents.clear();
  for (const std::string_view axis : absl::StrSplit(words.back(), ':')) {
    Extent& extent = slice.extents.emplace_back();
    if (axis == "-") continue;
    const size_t comma = axis.find(',');
    if (comma == std::string_view::npos || !absl::SimpleAtoi(axis.substr(0, comma), &extent.start) ||
        !absl::SimpleAtoi(axis.substr(comma + 1), &extent.length) || extent.length < 0) {
      return malformed();
    }
  }
  if (!slice.fits()) return malformed();
  return slice;
}

bool TensorSlice::fits() const {
  if (std::ssize(extents) != whole.rank()) return false;
  for (int axis = 0; const auto& [start, length] : extents) {
    const int64_t size = whole[axis++];
    if (length == Extent::kWhole ? start != 0 : start < 0 || length < 0 || length > size - start) return false;
  }
  return true;
}

Shape TensorSlice::shape() const {
  Shape shape = whole;
  for (int axis = 0; axis < whole.rank(); ++axis) {
    if (extents[axis].length != Extent::kWhole) shape.Set(axis, extents[axis].length);
  }
  return shape;
}

TensorSlice TensorSlice::Intersection(const TensorSlice& other) const {
  TensorSlice common(whole);
  for (int axis = 0; axis < whole.rank(); ++axis) {
    const auto end = [&](Extent e) { return e.length == Extent::kWhole ? whole[axis] : e.start + e.length; };
    const int64_t start = std::max(extents[axis].start, other.extents[axis].start);
    common.extents[axis] = {start,
                            std::max<int64_t>(std::min(end(extents[axis]), end(other.extents[axis])) - start, 0)};
  }
  return common;
}

// A zero, which sorts slices before all names; the escaped name; the rank; and each axis's start and length.
std::string TensorSlice::Key(std::string_view tensor) const {
  std::string key(1, '\0');
  for (const char c : tensor) {
    key += c;
    if (c == '\0' || c == '\xFF') key += static_cast<char>(~c);
  }
  key.append({'\0', '\1', extents.empty() ? '\0' : '\1'});
  if (!extents.empty()) key += static_cast<char>(extents.size());
  for (const auto& [start, length] : extents) {
    PutOrdered(start, key);
    PutOrdered(length, key);
  }
  return key;
}

void CopyOverlap(const TensorSlice& source, const Tensor& from, const TensorSlice& target, const Tensor& to) {
  const TensorSlice common = source.Intersection(target);
  const Shape shape = common.shape();
  if (shape.num_elements() == 0) return;
  const Ints from_strides = Strides(from.shape());
  const Ints to_strides = Strides(to.shape());
  const int64_t row = shape.rank() == 0 ? 1 : shape[-1];
  const int64_t size = SizeOf(from.dtype());
  Ints index(shape.rank());
  for (int64_t first = 0, count = shape.num_elements(); first < count; first += row) {
    int64_t rest = first;
    for (int axis = shape.rank() - 1; axis >= 0; --axis) {
      index[axis] = common.extents[axis].start + rest % shape[axis];
      rest /= shape[axis];
    }
    CopyElements(from.dtype(), static_cast<const char*>(from.raw()) + Place(source, from_strides, index) * size,
                 static_cast<char*>(to.raw()) + Place(target, to_strides, index) * size, row);
  }
}

}  // namespace hr
