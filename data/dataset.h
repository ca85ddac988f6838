// Datasets, and the streams of elements that are read from them. A dataset is an immutable recipe, which the op that
// makes it hands on as a scalar of type variant.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "core/stop.h"
#include "core/tensor.h"

namespace hr::data {

// Its tensors own their memory, and nobody writes to them.
using Element = std::vector<Tensor>;
// An error takes the place of one element, and more may follow it. kOutOfRange is the end.
using Item = absl::StatusOr<Element>;

inline absl::Status End() { return absl::OutOfRangeError("End of sequence"); }
inline bool IsEnd(const Item& item) { return absl::IsOutOfRange(item.status()); }
// Whether the reader gave up waiting. That uses up no element, so a stage keeps what it has gathered.
inline bool WasStopped(const absl::Status& status, const Stop& stop) {
  return absl::IsCancelled(status) || (!status.ok() && !stop.status().ok());
}

// Gives the next item. It is not called again after the end.
using Reader = absl::AnyInvocable<Item(Stop&)>;

// One pass over a dataset, for one thread at a time.
class Stream {
 public:
  Stream() = default;  // at its end
  explicit Stream(Reader reader) : reader_(std::move(reader)) {}

  Item Next(Stop& stop);
  // Makes this the next element.
  void PutBack(Element element) { returned_ = std::move(element); }

 private:
  Reader reader_;
  std::optional<Element> returned_;
};

// Thread-safe, and cheap to copy.
class Dataset {
 public:
  using Opener = std::function<Reader()>;

  // `stages` counts those that it is made of.
  Dataset(Opener opener, int64_t stages);
  // Fails if the tensor holds none.
  static absl::StatusOr<Dataset> In(const Tensor& tensor);

  Stream Open() const;
  int64_t stages() const;
  Tensor AsTensor() const;

 private:
  struct Recipe;
  explicit Dataset(std::shared_ptr<Recipe> recipe) : recipe_(std::move(recipe)) {}

  std::shared_ptr<Recipe> recipe_;
};

// One that gives these elements.
Dataset DatasetOf(std::vector<Element> elements);

int64_t BytesIn(const Element& element);

}  // namespace hr::data
