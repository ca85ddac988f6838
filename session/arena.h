// The one block of memory in which a run keeps its intermediate tensors.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <vector>

#include "core/status.h"

namespace hr {

// Hands out offsets while a plan is made: best fit, with free neighbours joined.
class ArenaLayout {
 public:
  int64_t Allocate(int64_t bytes);
  void Free(int64_t offset, int64_t bytes);
  int64_t size() const { return size_; }

 private:
  void AddGap(int64_t offset, int64_t bytes);
  void RemoveGap(int64_t offset);

  std::map<int64_t, int64_t> gaps_;                // from offset to size
  std::set<std::pair<int64_t, int64_t>> by_size_;  // size, then offset
  int64_t size_ = 0;
};

struct Arena {
  std::shared_ptr<void> block;
  int64_t bytes = 0;

  char* data() const { return static_cast<char*>(block.get()); }
};

// A session has as many arenas as it has had runs at one time, however many plans it has. Thread-safe.
class ArenaPool {
 public:
  absl::StatusOr<Arena> Take(int64_t bytes);
  void Return(Arena arena);
  // Frees them all, and from now on each that is returned.
  void Clear();

 private:
  std::mutex mutex_;
  std::vector<Arena> idle_;
  bool cleared_ = false;
};

}  // namespace hr
