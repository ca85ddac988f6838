// A session's cache of one device's memory. Asking the driver takes long, and giving back waits for the device.
#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <mutex>
#include <set>
#include <string>

#include "core/device.h"
#include "core/tensor.h"

namespace hr {

enum class Purpose : uint8_t { kVariable, kConstant, kArena, kTensor, kResult, kCount };

// The same requests in the same order get the same addresses, which lets a run replay the commands of the last.
// Thread-safe. Blocks keep their pool alive.
class BlockPool : public std::enable_shared_from_this<BlockPool> {
 public:
  BlockPool(Device& device, Device::Memory memory, int64_t limit) : device_(device), memory_(memory), limit_(limit) {}

  absl::StatusOr<std::shared_ptr<void>> Take(int64_t bytes, Purpose purpose);

  // These free the idle blocks, so the device must have no work under way on them. After Close, so does each return.
  void Trim();
  void Close();

  // Whether a result has come back since the last call. Another library may not have finished with it.
  bool TakeBackResults() { return results_returned_.exchange(false); }

  // Who holds the device's memory.
  std::string Account();

 private:
  friend struct BlockDeleter;

  void Return(void* block, int64_t bytes, Purpose purpose);

  Device& device_;
  const Device::Memory memory_;
  const int64_t limit_;
  std::atomic<bool> results_returned_ = false;

  std::mutex mutex_;
  std::set<std::pair<int64_t, void*>> idle_;  // size, then address
  std::array<int64_t, static_cast<size_t>(Purpose::kCount)> in_use_ = {};
  int64_t held_ = 0;
  bool closed_ = false;
};

// The device in whose memory a tensor's elements lie, if it came from a pool or from the function below. Otherwise
// null.
Device* DeviceOf(const Tensor& tensor);

Tensor BorrowFromDevice(Device& device, DType dtype, Shape shape, const void* data, std::shared_ptr<const void> owner);

}  // namespace hr
