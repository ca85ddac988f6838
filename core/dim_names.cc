#include "core/dim_names.h"

#include <deque>
#include <mutex>
#include <string>

#include "absl/container/flat_hash_map.h"

namespace hr {
namespace {

// Number 0 is the empty item.
template <class Item>
class Numbering {
 public:
  int NumberOf(const Item& item) {
    const std::lock_guard lock(mutex_);
    if (const auto found = numbers_.find(item); found != numbers_.end()) return found->second;
    if (items_.size() > DimNames::kMost) return 0;
    items_.push_back(item);
    return numbers_[item] = static_cast<int>(items_.size()) - 1;
  }

  const Item& operator[](int64_t number) {
    const std::lock_guard lock(mutex_);
    return items_[number > 0 && number < std::ssize(items_) ? number : 0];
  }

  static Numbering& Shared() {
    static auto* const shared = new Numbering;
    return *shared;
  }

 private:
  std::mutex mutex_;
  std::deque<Item> items_ = {Item()};
  absl::flat_hash_map<Item, int> numbers_ = {{Item(), 0}};
};

using Names = Numbering<std::string>;
using Lists = Numbering<Ints>;

}  // namespace

Dim Dim::Named(std::string_view name) {
  constexpr size_t kLongest = 256;
  return DimNames::FromNumber(Names::Shared().NumberOf(std::string(name.substr(0, kLongest))));
}

std::string_view Dim::name() const {
  return named() ? std::string_view(Names::Shared()[DimNames::NumberOf(*this)]) : std::string_view();
}

Dim DimNames::FromNumber(int64_t number) {
  Dim dim;
  if (number > 0 && !Names::Shared()[number].empty()) dim.size_ = -1 - number;
  return dim;
}

Ints DimNames::List(uint32_t list) { return list == 0 ? Ints() : Lists::Shared()[list]; }

uint32_t DimNames::NumberOfList(Ints numbers) {
  while (!numbers.empty() && numbers.back() == 0) numbers.pop_back();
  return numbers.empty() ? 0 : Lists::Shared().NumberOf(numbers);
}

}  // namespace hr
