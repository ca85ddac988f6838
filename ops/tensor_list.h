// What a tensor of type kVariant holds.
#pragma once

#include <memory>

#include "core/tensor.h"

namespace hr::ops {

// An immutable list of tensors, whose items may be unset. It is a tree in which changed copies share all but one path,
// and unset stretches take no room. So a loop can change a list in each iteration, or keep each version, and a gradient
// that touches one item costs one item.
class TensorList {
 public:
  // `element_shape` is what is known of every item. Nothing may be pushed beyond a `limit`, unless it is negative.
  TensorList(DType dtype, Shape element_shape, int64_t size, int64_t limit = -1);

  static const TensorList& In(const void* variant) { return *static_cast<const TensorList*>(variant); }
  Tensor AsTensor() && { return internal::VariantTensor(std::make_shared<TensorList>(std::move(*this))); }

  DType dtype() const { return dtype_; }
  const Shape& element_shape() const { return element_shape_; }
  int64_t size() const { return size_; }
  bool full() const { return limit_ >= 0 && size_ >= limit_; }
  // How many levels of lists it has had within it. Zeros, Plus and the destructor recurse so far.
  int depth() const { return depth_; }

  // Null if the item is unset. The index must be in range.
  const Tensor* at(int64_t index) const;
  // These change this copy alone. The item must own its memory.
  void Set(int64_t index, Tensor item);
  void Resize(int64_t size);

  // Unset items count as zeros in both. The items of a list of lists keep their lengths.
  TensorList Zeros() const;
  absl::StatusOr<TensorList> Plus(const TensorList& other) const;

 private:
  DType dtype_;
  Shape element_shape_;
  int64_t limit_;
  int64_t size_ = 0;
  int height_ = 0;
  int depth_ = 0;
  // At height 0 an item, and otherwise an array of lower trees. Null if all is unset.
  std::shared_ptr<const void> root_;
};

// The sum of two items of one type and shape, and an item of zeros.
absl::StatusOr<Tensor> AddItems(const Tensor& a, const Tensor& b);
absl::StatusOr<Tensor> ZeroItem(DType dtype, const Shape& shape);

}  // namespace hr::ops
