#include <cstring>

#include "c/handles.h"
#include "core/memory.h"

namespace hr::c {
namespace {

absl::StatusOr<Shape> ShapeOf(const int64_t* shape, int rank) {
  HR_REQUIRE(rank >= 0 && rank <= Shape::kMaxRank, "A rank must be from 0 to ", Shape::kMaxRank, ", but is ", rank);
  HR_REQUIRE_ARRAY(shape, rank);
  const absl::Span<const int64_t> sizes(shape, rank);
  for (const int64_t size : sizes) HR_REQUIRE(size >= 0, "A tensor cannot have a size of ", size);
  return Shape(sizes);
}

// Of any alignment, so it is fit only to be copied.
absl::StatusOr<Tensor> Over(DType dtype, const int64_t* sizes, int rank, const void* data, size_t bytes) {
  HR_REQUIRE(dtype != kString, "A tensor of strings is made by hr_tensor_new_strings");
  HR_REQUIRE((kAllTypes | kQuantized).contains(dtype), "No tensor has the type ", static_cast<int>(dtype));
  HR_ASSIGN_OR_RETURN(Shape shape, ShapeOf(sizes, rank));
  HR_ASSIGN_OR_RETURN(const int64_t needed, TensorBytes(dtype, shape));
  HR_REQUIRE(bytes == needed, "A tensor of ", dtype, shape, " takes ", needed, " bytes, but was given ", bytes);
  HR_REQUIRE_ARRAY(data, bytes);
  if (bytes == 0) return Tensor::Allocate(dtype, std::move(shape));
  return Tensor::Borrow(dtype, std::move(shape), data);
}

bool HasNumbers(const hr_tensor* tensor) { return tensor != nullptr && tensor->tensor.dtype() != kString; }

}  // namespace
}  // namespace hr::c

using hr::c::Make;

hr_error* hr_tensor_new(int dtype, const int64_t* shape, int rank, const void* data, size_t bytes, hr_tensor** tensor) {
  return Make("tensor", tensor, [&]() -> absl::StatusOr<hr_tensor> {
    HR_ASSIGN_OR_RETURN(const hr::Tensor given, hr::c::Over(static_cast<hr::DType>(dtype), shape, rank, data, bytes));
    HR_ASSIGN_OR_RETURN(hr::Tensor copy, hr::Tensor::Allocate(given.dtype(), given.shape()));
    if (bytes > 0) std::memcpy(copy.raw(), data, bytes);
    return hr_tensor{std::move(copy)};
  });
}

hr_error* hr_tensor_borrow(int dtype, const int64_t* shape, int rank, const void* data, size_t bytes,
                           hr_tensor** tensor) {
  return Make("tensor", tensor, [&]() -> absl::StatusOr<hr_tensor> {
    HR_ASSIGN_OR_RETURN(hr::Tensor given, hr::c::Over(static_cast<hr::DType>(dtype), shape, rank, data, bytes));
    const int alignment = hr::SizeOf(given.dtype()) / (hr::kComplexes.contains(given.dtype()) ? 2 : 1);
    HR_REQUIRE(reinterpret_cast<uintptr_t>(given.raw()) % alignment == 0, "Borrowed elements of ", given.dtype(),
               " must be aligned to ", alignment, " bytes. hr_tensor_new copies from any address");
    return hr_tensor{std::move(given)};
  });
}

hr_error* hr_tensor_new_strings(const int64_t* shape, int rank, const char* const* strings, const size_t* sizes,
                                size_t count, hr_tensor** tensor) {
  return Make("tensor", tensor, [&]() -> absl::StatusOr<hr_tensor> {
    HR_ASSIGN_OR_RETURN(const hr::Shape whole, hr::c::ShapeOf(shape, rank));
    HR_REQUIRE(count == whole.num_elements(), "A tensor of shape ", whole, " cannot be made of ", count, " strings");
    HR_REQUIRE_ARRAY(strings, count);
    HR_ASSIGN_OR_RETURN(hr::Tensor made, hr::Tensor::Allocate(hr::kString, whole));
    for (size_t i = 0; i < count; ++i) {
      if (sizes != nullptr && sizes[i] == 0) continue;
      HR_REQUIRE(strings[i] != nullptr, "String ", i, " is NULL");
      made.data<std::string>()[i].assign(strings[i], sizes != nullptr ? sizes[i] : std::strlen(strings[i]));
    }
    return hr_tensor{std::move(made)};
  });
}

void hr_tensor_free(hr_tensor* tensor) { delete tensor; }

int hr_tensor_dtype(const hr_tensor* tensor) { return tensor != nullptr ? tensor->tensor.dtype() : 0; }

int hr_tensor_rank(const hr_tensor* tensor) { return tensor != nullptr ? tensor->tensor.shape().rank() : 0; }

const int64_t* hr_tensor_shape(const hr_tensor* tensor) {
  return tensor != nullptr ? tensor->tensor.shape().sizes().data() : nullptr;
}

size_t hr_tensor_count(const hr_tensor* tensor) { return tensor != nullptr ? tensor->tensor.num_elements() : 0; }

const void* hr_tensor_data(const hr_tensor* tensor) {
  return hr::c::HasNumbers(tensor) ? tensor->tensor.raw() : nullptr;
}

size_t hr_tensor_bytes(const hr_tensor* tensor) { return hr::c::HasNumbers(tensor) ? tensor->tensor.num_bytes() : 0; }

const char* hr_tensor_string(const hr_tensor* tensor, size_t index, size_t* size) {
  const bool there = hr_tensor_dtype(tensor) == HR_STRING && index < hr_tensor_count(tensor);
  if (size != nullptr) *size = there ? tensor->tensor.data<std::string>()[index].size() : 0;
  return there ? tensor->tensor.data<std::string>()[index].c_str() : nullptr;
}
