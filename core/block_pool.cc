#include "core/block_pool.h"

#include <algorithm>
#include <bit>
#include <tuple>
#include <utility>

#include "core/memory.h"

namespace hr {

// A block is known to be a device's by having this as its deleter.
struct BlockDeleter {
  void operator()(void* block) const {
    if (pool != nullptr) pool->Return(block, bytes, purpose);
  }

  Device* device = nullptr;
  std::shared_ptr<const void> owner;  // of a borrowed block
  std::shared_ptr<BlockPool> pool;
  int64_t bytes = 0;
  Purpose purpose = Purpose::kTensor;
};

namespace {

// Sizes are few, so that blocks are used again, and waste an eighth at most.
int64_t BlockSize(int64_t bytes) {
  constexpr int64_t kFinest = 256, kCoarsest = 2 << 20;
  const auto step = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(bytes)) / 8);
  return RoundUp(std::max<int64_t>(bytes, 1), std::clamp(step, kFinest, kCoarsest));
}

}  // namespace

absl::StatusOr<std::shared_ptr<void>> BlockPool::Take(int64_t bytes, Purpose purpose) {
  if (bytes > limit_) return absl::ResourceExhaustedError("it is more than the session may take");
  bytes = BlockSize(bytes);
  void* block = nullptr;
  std::unique_lock lock(mutex_);
  // What stays for long must not sit in a block that is too large.
  const int64_t largest = purpose == Purpose::kArena || purpose == Purpose::kTensor ? 2 * bytes : bytes;
  if (const auto fit = idle_.lower_bound({bytes, nullptr}); fit != idle_.end() && fit->first <= largest) {
    std::tie(bytes, block) = idle_.extract(fit).value();
  } else {
    if (held_ + bytes > limit_) return absl::ResourceExhaustedError("the session has reached its limit");
    HR_ASSIGN_OR_RETURN(block, device_.Allocate(memory_, bytes));
    held_ += bytes;
  }
  in_use_[static_cast<size_t>(purpose)] += bytes;
  lock.unlock();
  Device* device = memory_ == Device::Memory::kOwn ? &device_ : nullptr;
  return std::shared_ptr<void>(block, BlockDeleter{device, nullptr, shared_from_this(), bytes, purpose});
}

void BlockPool::Return(void* block, int64_t bytes, Purpose purpose) {
  const std::lock_guard lock(mutex_);
  in_use_[static_cast<size_t>(purpose)] -= bytes;
  if (purpose == Purpose::kResult) results_returned_ = true;
  if (closed_) return device_.Free(memory_, block);
  idle_.emplace(bytes, block);
}

void BlockPool::Trim() {
  const std::lock_guard lock(mutex_);
  for (const auto& [bytes, block] : std::exchange(idle_, {})) {
    device_.Free(memory_, block);
    held_ -= bytes;
  }
}

void BlockPool::Close() {
  std::unique_lock lock(mutex_);
  closed_ = true;
  lock.unlock();
  Trim();
}

std::string BlockPool::Account() {
  const int64_t total = device_.properties().memory_bytes, free = device_.FreeBytes();
  const std::lock_guard lock(mutex_);
  const auto of = [&](Purpose purpose) { return FormatBytes(in_use_[static_cast<size_t>(purpose)]); };
  return absl::StrCat("Of its ", FormatBytes(total), ", this session",
                      limit_ < total ? absl::StrCat(", which may take ", FormatBytes(limit_), ",") : "", " holds ",
                      of(Purpose::kVariable), " of variables, ", of(Purpose::kConstant), " of constants, ",
                      of(Purpose::kArena), " of arenas, ", of(Purpose::kTensor), " of other tensors and ",
                      of(Purpose::kResult), " of results; other sessions and programs hold ",
                      FormatBytes(std::max<int64_t>(total - free - held_, 0)));
}

Device* DeviceOf(const Tensor& tensor) {
  const BlockDeleter* deleter = std::get_deleter<BlockDeleter>(tensor.buffer());
  return deleter != nullptr ? deleter->device : nullptr;
}

Tensor BorrowFromDevice(Device& device, DType dtype, Shape shape, const void* data, std::shared_ptr<const void> owner) {
  const std::shared_ptr<void> block(const_cast<void*>(data), BlockDeleter{&device, std::move(owner)});
  return Tensor::Borrow(dtype, std::move(shape), data, block);
}

}  // namespace hr
