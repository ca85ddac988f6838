#include "session/arena.h"

#include "core/memory.h"

namespace hr {

int64_t ArenaLayout::Allocate(int64_t bytes) {
  if (bytes == 0) return 0;
  bytes = RoundUp(bytes, kAlignment);
  if (const auto fit = by_size_.lower_bound({bytes, 0}); fit != by_size_.end()) {
    const auto [room, offset] = *fit;
    RemoveGap(offset);
    if (room > bytes) AddGap(offset + bytes, room - bytes);
    return offset;
  }
  int64_t offset = size_;
  if (!gaps_.empty() && gaps_.rbegin()->first + gaps_.rbegin()->second == size_) {
    offset = gaps_.rbegin()->first;
    RemoveGap(offset);
  }
  size_ = offset + bytes;
  return offset;
}

void ArenaLayout::Free(int64_t offset, int64_t bytes) {
  if (bytes == 0) return;
  bytes = RoundUp(bytes, kAlignment);
  if (const auto next = gaps_.find(offset + bytes); next != gaps_.end()) {
    bytes += next->second;
    RemoveGap(next->first);
  }
  const auto after = gaps_.lower_bound(offset);
  const auto before = after == gaps_.begin() ? gaps_.end() : std::prev(after);
  if (before != gaps_.end() && before->first + before->second == offset) {
    offset = before->first;
    bytes += before->second;
    RemoveGap(offset);
  }
  AddGap(offset, bytes);
}

void ArenaLayout::AddGap(int64_t offset, int64_t bytes) {
  gaps_[offset] = bytes;
  by_size_.insert({bytes, offset});
}

void ArenaLayout::RemoveGap(int64_t offset) {
  by_size_.erase({gaps_[offset], offset});
  gaps_.erase(offset);
}

absl::StatusOr<Arena> ArenaPool::Take(int64_t bytes) {
  Arena arena;
  if (const std::lock_guard lock(mutex_); !idle_.empty()) {
    arena = std::move(idle_.back());
    idle_.pop_back();
  }
  if (arena.block != nullptr && arena.bytes >= bytes) return arena;
  arena = {.bytes = bytes};
  HR_ASSIGN_OR_RETURN(arena.block, AllocateBlock(bytes));
  return arena;
}

void ArenaPool::Return(Arena arena) {
  const std::lock_guard lock(mutex_);
  if (!cleared_) idle_.push_back(std::move(arena));
}

void ArenaPool::Clear() {
  const std::lock_guard lock(mutex_);
  idle_.clear();
  cleared_ = true;
}

}  // namespace hr
