// What a session keeps from one run to the next: variables, tables, and the counts of random ops.
#pragma once

#include <any>
#include <memory>
#include <mutex>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "core/io/access.h"

namespace hr {

// Thread-safe.
class Resources {
 public:
  // Every kernel that opens a file asks here first. It is set before anything runs.
  FileAccess files;

  // The T under this key, which is made on first use. Keys start with the kind of thing, such as "variable:".
  template <class T>
  std::shared_ptr<T> Find(const std::string& key) {
    const std::lock_guard lock(mutex_);
    std::any& entry = entries_[key];
    if (!entry.has_value()) entry = std::make_shared<T>();
    return std::any_cast<std::shared_ptr<T>>(entry);
  }

  void Clear() {
    const std::lock_guard lock(mutex_);
    entries_.clear();
  }

 private:
  std::mutex mutex_;
  absl::flat_hash_map<std::string, std::any> entries_;
};

}  // namespace hr
