#include "graph/constant_cache.h"

#include "core/elements.h"

namespace hr {

Tensor ConstantCache::Intern(Tensor tensor) {
  const size_t hash = HashElements(tensor);
  const std::lock_guard lock(mutex_);
  for (auto [entry, end] = interned_.equal_range(hash); entry != end; ++entry) {
    if (Identical(entry->second, tensor)) return entry->second;
  }
  return interned_.emplace(hash, std::move(tensor))->second;
}

absl::StatusOr<Tensor> ConstantCache::Layout(const Tensor& source, std::string layout,
                                             absl::FunctionRef<absl::StatusOr<Tensor>()> make) {
  const std::pair<const void*, std::string> key(source.raw(), std::move(layout));
  {
    const std::lock_guard lock(mutex_);
    if (const auto found = layouts_.find(key); found != layouts_.end()) return found->second.result;
  }
  HR_ASSIGN_OR_RETURN(const Tensor result, make());
  const std::lock_guard lock(mutex_);
  return layouts_.try_emplace(key, Derived{source, result}).first->second.result;
}

void ConstantCache::Sweep() {
  const std::lock_guard lock(mutex_);
  absl::erase_if(layouts_, [](const auto& entry) { return entry.second.result.buffer().use_count() == 1; });
  std::erase_if(interned_, [](const auto& entry) { return entry.second.buffer().use_count() == 1; });
}

}  // namespace hr
