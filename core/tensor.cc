#include "core/tensor.h"

#include <cstring>
#include <vector>

#include "core/elements.h"
#include "core/memory.h"

namespace hr {
namespace {

// An object may hold the handle of another, in a chain as long as a loop has run. So those that one releases are
// destroyed after it, and not within it.
struct Handled {
  ~Handled() {
    thread_local std::vector<std::shared_ptr<void>>* released = nullptr;
    if (released != nullptr) {
      released->push_back(std::move(object));
      return;
    }
    std::vector<std::shared_ptr<void>> waiting;
    released = &waiting;
    for (object.reset(); !waiting.empty(); object.reset()) {
      object = std::move(waiting.back());
      waiting.pop_back();
    }
    released = nullptr;
  }

  std::shared_ptr<void> object;
};

}  // namespace

absl::StatusOr<Tensor> Tensor::Allocate(DType dtype, Shape shape) {
  HR_REQUIRE(SizeOf(dtype) > 0, "tensors of ", dtype, " are not supported");
  HR_REQUIRE(shape.known(), "cannot make a tensor of shape ", shape);
  HR_ASSIGN_OR_RETURN(const int64_t bytes, TensorBytes(dtype, shape));
  HR_ASSIGN_OR_RETURN(auto block, AllocateBlock(bytes, dtype == kString ? shape.num_elements() : 0));
  return Tensor(dtype, std::move(shape), std::move(block));
}

Tensor Tensor::Borrow(DType dtype, Shape shape, const void* data, const std::shared_ptr<const void>& owner) {
  HR_CHECK(SizeOf(dtype) > 0 && shape.known());
  return {dtype, std::move(shape), std::shared_ptr<void>(owner, const_cast<void*>(data))};
}

Tensor internal::VariantTensor(std::shared_ptr<void> object) { return {kVariant, {}, std::move(object)}; }

Tensor internal::HandleTensor(std::shared_ptr<void> object) {
  const auto handled = std::make_shared<Handled>(std::move(object));
  return {kResource, {}, std::shared_ptr<void>(handled, handled->object.get())};
}

Tensor Tensor::View(Shape shape, int64_t offset) const {
  HR_CHECK(shape.known() && offset >= 0 && offset + shape.num_elements() <= num_elements());
  return {dtype_, std::move(shape), std::shared_ptr<void>(data_, static_cast<char*>(raw()) + offset * SizeOf(dtype_))};
}

absl::StatusOr<Tensor> Tensor::Clone() const {
  HR_ASSIGN_OR_RETURN(Tensor copy, Allocate(dtype_, shape_));
  CopyElements(dtype_, raw(), copy.raw(), num_elements());
  return copy;
}

bool Identical(const Tensor& a, const Tensor& b) {
  if (a.dtype() != b.dtype() || a.shape() != b.shape()) return false;
  if (a.raw() == b.raw() || a.num_elements() == 0) return true;
  if (a.dtype() == kString) return a.values<std::string>() == b.values<std::string>();
  return std::memcmp(a.raw(), b.raw(), a.num_bytes()) == 0;
}

}  // namespace hr
