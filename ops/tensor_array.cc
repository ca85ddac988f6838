#include "ops/tensor_array.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "ops/tensor_list.h"

namespace hr::ops {

absl::Status TensorArray::Write(int64_t index, Tensor item) {
  const int32_t limit = rules_.grows ? std::numeric_limits<int32_t>::max() : size_;
  HR_REQUIRE(index >= 0 && index < limit, "index ", index, " is out of range for an array of size ", size_);
  HR_RETURN_IF_ERROR(Check(item.shape()));
  if (rules_.has_one_shape) rules_.element_shape = item.shape();
  size_ = std::max(size_, static_cast<int32_t>(index + 1));

  Item& place = items_[index];
  HR_REQUIRE(!place.read, "item ", index, " cannot be written, since it has already been read");
  HR_REQUIRE(!place.value || rules_.is_gradient, "item ", index, " has already been written");
  HR_REQUIRE(place.shape.CouldBe(item.shape()), "item ", index, " has shape ", place.shape, ", and its gradient ",
             item.shape());
  place.shape = item.shape();
  HR_ASSIGN_OR_RETURN(place.value, place.value ? AddItems(place.value, item) : std::move(item));
  return absl::OkStatus();
}

absl::StatusOr<Tensor> TensorArray::Read(int64_t index) {
  HR_REQUIRE(index >= 0 && (index < size_ || rules_.is_gradient), "index ", index,
             " is out of range for an array of size ", size_);
  Item& place = items_[index];
  HR_REQUIRE(!place.read || !rules_.clears_after_read, "item ", index,
             " was cleared when it was first read: make the array with clear_after_read=False");
  if (!place.shape.known()) place.shape = element_shape();
  HR_REQUIRE(place.shape.known(), "item ", index, " was never written, and its shape is not known");
  place.read = true;
  if (!place.value) return ZeroItem(dtype(), place.shape);
  return rules_.clears_after_read ? std::exchange(place.value, Tensor()) : place.value;
}

absl::Status TensorArray::Check(const Shape& shape) const {
  HR_REQUIRE(element_shape().CouldBe(shape), "the array holds items of shape ", element_shape(), ", and not ", shape);
  return absl::OkStatus();
}

absl::Status TensorArray::Refine(const Shape& shape) {
  HR_RETURN_IF_ERROR(Check(shape));
  rules_.element_shape = Merge(element_shape(), shape).value_or(shape);
  return absl::OkStatus();
}

absl::Status TensorArray::SplitInto(int64_t count) {
  HR_REQUIRE(count == size_ || (rules_.grows && count > size_ && count <= std::numeric_limits<int32_t>::max()),
             "an array of size ", size_, " cannot take ", count, " pieces");
  if (!rules_.is_gradient) split_size_ = static_cast<int32_t>(count);
  return absl::OkStatus();
}

std::shared_ptr<TensorArray> TensorArray::Gradient(const std::string& source, const Shape& leading) {
  rules_.grows = false;
  if (const auto found = gradients_.find(source); found != gradients_.end()) return found->second;
  const auto extended = [&](const Shape& shape) { return shape.has_rank() ? Shape(leading).Append(shape) : shape; };
  const auto gradient = std::make_shared<TensorArray>(
      Rules{.dtype = dtype(), .element_shape = extended(element_shape()), .is_gradient = true}, size_);
  gradient->split_size_ = split_size_;
  for (const auto& [index, item] : items_) gradient->items_[index].shape = extended(item.shape);
  return gradients_[source] = gradient;
}

void TensorArray::Close() {
  closed_ = true;
  items_.clear();
}

}  // namespace hr::ops
