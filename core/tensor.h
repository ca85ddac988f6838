// A dense, row-major array. Copies share their elements; Clone() does not.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "absl/types/span.h"
#include "core/dtype.h"
#include "core/shape.h"
#include "core/status.h"

namespace hr {

class Tensor;

namespace internal {
// A scalar of type kVariant, whose raw() is `object`.
Tensor VariantTensor(std::shared_ptr<void> object);
// The same, of type kResource.
Tensor HandleTensor(std::shared_ptr<void> object);
}  // namespace internal

class Tensor {
 public:
  Tensor() = default;  // no tensor at all

  // Numbers are left uninitialised, and strings are empty. Fails if memory is short.
  static absl::StatusOr<Tensor> Allocate(DType dtype, Shape shape);

  // A tensor over the caller's elements, which must be aligned for their type, and stay alive for as long as
  // the tensor or its `owner` is in use. A session never writes to a feed.
  static Tensor Borrow(DType dtype, Shape shape, const void* data, const std::shared_ptr<const void>& owner = nullptr);

  // A copy of `values`, whose number must fit the shape.
  template <class T>
  static Tensor Of(Shape shape, absl::Span<const T> values) {
    HR_CHECK(shape.num_elements() == std::ssize(values));
    Tensor tensor = Allocate(kDTypeOf<T>, std::move(shape)).value();
    std::ranges::copy(values, tensor.data<T>());
    return tensor;
  }
  template <class T>
  static Tensor Scalar(const T& value) {
    return Of<T>({}, absl::Span<const T>(&value, 1));
  }

  explicit operator bool() const { return dtype_ != kUnknownType; }
  DType dtype() const { return dtype_; }
  const Shape& shape() const { return shape_; }
  int64_t num_elements() const { return shape_.num_elements(); }
  int64_t num_bytes() const { return num_elements() * SizeOf(dtype_); }

  // T must be the element type.
  template <class T>
  T* data() const {
    HR_CHECK(kDTypeOf<T> == dtype_);
    return static_cast<T*>(raw());
  }
  template <class T>
  absl::Span<T> values() const {
    return {data<T>(), static_cast<size_t>(num_elements())};
  }
  void* raw() const { return data_.get(); }
  // Points at the elements and keeps them alive. Its use count is 0 if they are borrowed without an owner.
  const std::shared_ptr<void>& buffer() const { return data_; }

  // Some of the same elements, from element `offset` on, under another shape.
  Tensor View(Shape shape, int64_t offset = 0) const;
  absl::StatusOr<Tensor> Clone() const;

  // The first and last few elements along each axis, as nested lists.
  std::string Preview() const;
  // Such as "float32[2] [1, 2.5]".
  template <class Sink>
  friend void AbslStringify(Sink& sink, const Tensor& tensor) {
    sink.Append(absl::StrCat(tensor.dtype_, tensor.shape_, " ", tensor.Preview()));
  }

 private:
  friend Tensor internal::VariantTensor(std::shared_ptr<void> object);
  friend Tensor internal::HandleTensor(std::shared_ptr<void> object);

  Tensor(DType dtype, Shape shape, std::shared_ptr<void> data)
      : dtype_(dtype), shape_(std::move(shape)), data_(std::move(data)) {}

  DType dtype_ = kUnknownType;
  Shape shape_;
  std::shared_ptr<void> data_;
};

// Whether type, shape and every bit agree.
bool Identical(const Tensor& a, const Tensor& b);

}  // namespace hr
