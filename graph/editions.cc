#include "graph/editions.h"

#include <mutex>

#include "absl/container/flat_hash_map.h"

namespace hr {
namespace {

struct Layouts {
  struct Entry {
    int requests = 0;
    Tensor tensor;
  };

  std::mutex mutex;
  absl::flat_hash_map<std::string, Entry> entries;
};

// An edition's buffer has this as its deleter, which is how it is found again.
struct Edition {
  Tensor storage;
  std::shared_ptr<Layouts> layouts = std::make_shared<Layouts>();

  void operator()(void*) const {}
};

const Edition* EditionOf(const Tensor& tensor) { return std::get_deleter<Edition>(tensor.buffer()); }

bool IsWhole(const Tensor& tensor, const Edition& edition) {
  return tensor.num_elements() == edition.storage.num_elements();
}

}  // namespace

absl::StatusOr<Tensor> MakeEdition(const Tensor& value) {
  const Edition* edition = EditionOf(value);
  if (edition != nullptr && IsWhole(value, *edition)) return value;
  HR_ASSIGN_OR_RETURN(const Tensor storage,
                      edition == nullptr && value.buffer().use_count() > 0 ? value : value.Clone());
  return Tensor::Borrow(storage.dtype(), storage.shape(), storage.raw(),
                        std::shared_ptr<void>(storage.raw(), Edition{storage}));
}

bool IsEdition(const Tensor& tensor) { return EditionOf(tensor) != nullptr; }

bool IsUnshared(const Tensor& tensor) {
  // To read the count orders nothing, and to change it does. A fence would too, but ThreadSanitizer knows none.
  return tensor.buffer().use_count() == 1 && std::shared_ptr<void>(tensor.buffer()).use_count() == 2;
}

bool BeginWrite(const Tensor& edition) {
  const Edition& own = *EditionOf(edition);
  if (!IsUnshared(edition) || !IsUnshared(own.storage)) return false;
  own.layouts->entries.clear();
  return true;
}

Tensor FindLayout(const Tensor& tensor, std::string_view name, absl::FunctionRef<Tensor()> make) {
  constexpr int kRequestsToIgnore = 2;
  const Edition* edition = EditionOf(tensor);
  if (edition == nullptr || !IsWhole(tensor, *edition)) return {};
  Layouts& layouts = *edition->layouts;
  std::unique_lock lock(layouts.mutex);
  Layouts::Entry& entry = layouts.entries[name];
  if (entry.tensor || entry.requests++ < kRequestsToIgnore) return entry.tensor;
  lock.unlock();
  Tensor made = make();
  lock.lock();
  return layouts.entries[name].tensor = std::move(made);
}

}  // namespace hr
