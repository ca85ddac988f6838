#include "data/dataset.h"

#include "data/threads.h"
#include "graph/objects.h"
#include "ops/tensor_list.h"

namespace hr::data {

Item Stream::Next(Stop& stop) {
  if (auto returned = std::exchange(returned_, std::nullopt)) return *std::move(returned);
  if (!reader_) return End();
  HaltIfAsked();
  if (stop.Poll()) return stop.status();
  Item item = reader_(stop);
  if (IsEnd(item)) reader_ = nullptr;
  return item;
}

struct Dataset::Recipe final : Object {
  Recipe(Opener opener, int64_t stages) : opener(std::move(opener)), stages(stages) {}

  Opener opener;
  int64_t stages;
};

Dataset::Dataset(Opener opener, int64_t stages) : recipe_(std::make_shared<Recipe>(std::move(opener), stages)) {}

// Every variant is a list, so that no op can mistake one kind for another. This one holds a single handle.
Tensor Dataset::AsTensor() const {
  ops::TensorList list(kResource, Shape(), 1);
  list.Set(0, internal::HandleTensor(std::shared_ptr<Object>(recipe_)));
  return std::move(list).AsTensor();
}

absl::StatusOr<Dataset> Dataset::In(const Tensor& tensor) {
  const ops::TensorList* list = tensor.dtype() == kVariant ? &ops::TensorList::In(tensor.raw()) : nullptr;
  const Tensor* handle = list != nullptr && list->dtype() == kResource && list->size() == 1 ? list->at(0) : nullptr;
  auto recipe = handle != nullptr
                    ? std::dynamic_pointer_cast<Recipe>(std::static_pointer_cast<Object>(handle->buffer()))
                    : nullptr;
  HR_REQUIRE(recipe != nullptr, "a dataset is needed, and this ", tensor.dtype(), " tensor is none");
  return Dataset(std::move(recipe));
}

Stream Dataset::Open() const { return Stream(recipe_->opener()); }

int64_t Dataset::stages() const { return recipe_->stages; }

Dataset DatasetOf(std::vector<Element> elements) {
  const auto opener = [all = std::make_shared<const std::vector<Element>>(std::move(elements))]() -> Reader {
    return [all, next = size_t{0}](Stop&) mutable { return next < all->size() ? Item((*all)[next++]) : End(); };
  };
  return {opener, 1};
}

int64_t BytesIn(const Element& element) {
  int64_t bytes = 0;
  for (const Tensor& tensor : element) {
    bytes += tensor.num_bytes();
    if (tensor.dtype() != kString) continue;
    for (const std::string& text : tensor.values<std::string>()) bytes += std::ssize(text);
  }
  return bytes;
}

}  // namespace hr::data
