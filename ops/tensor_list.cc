#include "ops/tensor_list.h"

#include <algorithm>
#include <array>

#include "core/dispatch.h"
#include "core/elements.h"

namespace hr::ops {
namespace {

constexpr int kBits = 3;
using Tree = std::shared_ptr<const void>;
using Fork = std::array<Tree, 1 << kBits>;

const Tensor& Item(const Tree& tree) { return *static_cast<const Tensor*>(tree.get()); }
const Fork& Children(const Tree& tree) { return *static_cast<const Fork*>(tree.get()); }
int64_t Capacity(int height) { return int64_t{1} << kBits * height; }
int ChildFor(int64_t index, int height) { return static_cast<int>(index >> kBits * (height - 1) & ((1 << kBits) - 1)); }

Tree With(const Tree& tree, int height, int64_t index, Tree item) {
  if (height == 0) return item;
  auto fork = tree != nullptr ? std::make_shared<Fork>(Children(tree)) : std::make_shared<Fork>();
  Tree& child = (*fork)[ChildFor(index, height)];
  child = With(child, height - 1, index, std::move(item));
  return fork;
}

Tree FirstItems(const Tree& tree, int height, int64_t count) {
  if (tree == nullptr || count <= 0) return nullptr;
  if (count >= Capacity(height)) return tree;
  auto fork = std::make_shared<Fork>();
  for (int i = 0; i < fork->size(); ++i)
    (*fork)[i] = FirstItems(Children(tree)[i], height - 1, count - i * Capacity(height - 1));
  return fork;
}

absl::StatusOr<Tree> Add(const Tree& a, const Tree& b, int height) {
  if (a == nullptr || b == nullptr) return a != nullptr ? a : b;
  if (height == 0) {
    HR_ASSIGN_OR_RETURN(Tensor sum, AddItems(Item(a), Item(b)));
    return std::make_shared<Tensor>(std::move(sum));
  }
  auto fork = std::make_shared<Fork>();
  for (size_t i = 0; i < fork->size(); ++i) {
    HR_ASSIGN_OR_RETURN((*fork)[i], Add(Children(a)[i], Children(b)[i], height - 1));
  }
  return fork;
}

Tree ZerosOfLists(const Tree& tree, int height) {
  if (tree == nullptr) return nullptr;
  if (height == 0) return std::make_shared<Tensor>(TensorList::In(Item(tree).raw()).Zeros().AsTensor());
  auto fork = std::make_shared<Fork>();
  for (size_t i = 0; i < fork->size(); ++i) (*fork)[i] = ZerosOfLists(Children(tree)[i], height - 1);
  return fork;
}

}  // namespace

absl::StatusOr<Tensor> AddItems(const Tensor& a, const Tensor& b) {
  if (a.dtype() == kVariant) {
    HR_ASSIGN_OR_RETURN(TensorList sum, TensorList::In(a.raw()).Plus(TensorList::In(b.raw())));
    return std::move(sum).AsTensor();
  }
  HR_REQUIRE(a.shape() == b.shape() && kNumbers.contains(a.dtype()), "cannot add the items ", a.dtype(), a.shape(),
             " and ", b.dtype(), b.shape());
  const DType wide = kHalves.contains(a.dtype()) ? kFloat : a.dtype();
  HR_ASSIGN_OR_RETURN(const Tensor x, Convert(a, wide));
  HR_ASSIGN_OR_RETURN(const Tensor y, Convert(b, wide));
  HR_ASSIGN_OR_RETURN(const Tensor sum, Tensor::Allocate(wide, a.shape()));
  Dispatch<NumberTypes>(
      wide, [&]<class T>() { std::ranges::transform(x.values<T>(), y.values<T>(), sum.data<T>(), std::plus<T>()); });
  return Convert(sum, a.dtype());
}

absl::StatusOr<Tensor> ZeroItem(DType dtype, const Shape& shape) {
  HR_ASSIGN_OR_RETURN(Tensor zeros, Tensor::Allocate(dtype, shape));
  FillElements(dtype, nullptr, zeros.raw(), zeros.num_elements());
  return zeros;
}

TensorList::TensorList(DType dtype, Shape element_shape, int64_t size, int64_t limit)
    : dtype_(dtype), element_shape_(std::move(element_shape)), limit_(limit) {
  Resize(size);
}

const Tensor* TensorList::at(int64_t index) const {
  const Tree* tree = &root_;
  for (int height = height_; height > 0 && *tree != nullptr; --height) tree = &Children(*tree)[ChildFor(index, height)];
  return static_cast<const Tensor*>(tree->get());
}

void TensorList::Set(int64_t index, Tensor item) {
  if (item.dtype() == kVariant) depth_ = std::max(depth_, In(item.raw()).depth_ + 1);
  root_ = With(root_, height_, index, std::make_shared<Tensor>(std::move(item)));
}

// The height is always the least that holds the size, so that lists of one size line up.
void TensorList::Resize(int64_t size) {
  if (size < size_) root_ = FirstItems(root_, height_, size);
  size_ = size;
  for (; Capacity(height_) < size; ++height_) {
    if (root_ != nullptr) root_ = std::make_shared<Fork>(Fork{root_});
  }
  for (; height_ > 0 && Capacity(height_ - 1) >= size; --height_) {
    if (root_ != nullptr) root_ = Tree(Children(root_)[0]);
  }
}

TensorList TensorList::Zeros() const {
  TensorList zeros = *this;
  zeros.root_ = dtype_ == kVariant ? ZerosOfLists(root_, height_) : nullptr;
  return zeros;
}

absl::StatusOr<TensorList> TensorList::Plus(const TensorList& other) const {
  HR_REQUIRE(dtype_ == other.dtype_ && size_ == other.size_, "cannot add a list of ", size_, " ", dtype_,
             " and one of ", other.size_, " ", other.dtype_);
  TensorList sum = *this;
  sum.depth_ = std::max(depth_, other.depth_);
  HR_ASSIGN_OR_RETURN(sum.root_, Add(root_, other.root_, height_));
  return sum;
}

}  // namespace hr::ops
