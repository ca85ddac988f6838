#include "session/arena.h"

#include "core/memory.h"

namespace hr {
namespace {

using Gaps = std::map<int64_t, int64_t>;

// Moves the ends of a gap, which stays between its neighbours. Its nodes are used again.
void Resize(Gaps& gaps, std::set<std::pair<int64_t, int64_t>>& by_size, Gaps::iterator gap, int64_t offset,
            int64_t bytes) {
  auto sized = by_size.extract({gap->second, gap->first});
  sized.value() = {bytes, offset};
  by_size.insert(std::move(sized));
  gap->second = bytes;
  if (gap->first == offset) return;
  const auto next = std::next(gap);
  auto placed = gaps.extract(gap);
  placed.key() = offset;
  gaps.insert(next, std::move(placed));
}

}  // namespace

int64_t ArenaLayout::Allocate(int64_t bytes) {
  if (bytes == 0) return 0;
  bytes = RoundUp(bytes, kAlignment);
  if (const auto fit = by_size_.lower_bound({bytes, 0}); fit != by_size_.end()) {
    const auto [room, offset] = *fit;
    room > bytes ? Resize(gaps_, by_size_, gaps_.find(offset), offset + bytes, room - bytes) : RemoveGap(offset);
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
  const auto after = gaps_.lower_bound(offset);
  const auto before = after == gaps_.begin() ? gaps_.end() : std::prev(after);
  const bool joins_after = after != gaps_.end() && after->first == offset + bytes;
  if (joins_after) bytes += after->second;
  if (before != gaps_.end() && before->first + before->second == offset) {
    if (joins_after) RemoveGap(after->first);
    Resize(gaps_, by_size_, before, before->first, before->second + bytes);
  } else if (joins_after) {
    Resize(gaps_, by_size_, after, offset, bytes);
  } else {
    AddGap(offset, bytes);
  }
}

void ArenaLayout::AddGap(int64_t offset, int64_t bytes) {
  gaps_.emplace(offset, bytes);
  by_size_.emplace(bytes, offset);
}

void ArenaLayout::RemoveGap(int64_t offset) {
  const auto gap = gaps_.find(offset);
  by_size_.erase(by_size_.find({gap->second, offset}));
  gaps_.erase(gap);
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
