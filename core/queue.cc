#include "core/queue.h"

#include <unistd.h>

#include <cstring>

#include "core/await.h"
#include "core/memory.h"

namespace hr {
namespace {

// A loop that never waits must not run far ahead of the device, and pinned memory is scarce.
constexpr size_t kLongestBatch = 8192;
constexpr int64_t kMostStagedBytes = 256 << 20;
constexpr int64_t kMostBatchesAhead = 2;

}  // namespace

Queue::Queue(Device& device, Options options)
    : device_(device),
      options_(std::move(options)),
      memory_(std::make_shared<BlockPool>(
          device, Device::Memory::kOwn,
          static_cast<int64_t>(options_.memory_fraction * static_cast<double>(device.properties().memory_bytes)))),
      staging_(std::make_shared<BlockPool>(device, Device::Memory::kPinned, 8 * kMostStagedBytes)) {}

absl::StatusOr<std::shared_ptr<void>> Queue::Allocate(int64_t bytes, Purpose purpose) {
  absl::StatusOr<std::shared_ptr<void>> block = memory_->Take(bytes, purpose);
  if (!absl::IsResourceExhausted(block.status())) return block;
  const std::lock_guard lock(mutex_);
  HR_RETURN_IF_ERROR(Drain());
  memory_->Trim();
  block = memory_->Take(bytes, purpose);
  if (!absl::IsResourceExhausted(block.status())) return block;
  return absl::ResourceExhaustedError(absl::StrCat("out of memory on ", options_.name, ": cannot allocate ",
                                                   FormatBytes(bytes), ". ", memory_->Account()));
}

absl::StatusOr<Tensor> Queue::Allocate(DType dtype, Shape shape, Purpose purpose) {
  HR_ASSIGN_OR_RETURN(const std::shared_ptr<void> block, Allocate(shape.num_elements() * SizeOf(dtype), purpose));
  return Tensor::Borrow(dtype, std::move(shape), block.get(), block);
}

absl::Status Queue::Push(Command command) {
  const std::lock_guard lock(mutex_);
  return Add(std::move(command));
}

absl::Status Queue::Add(Command command) {
  HR_RETURN_IF_ERROR(status_);
  if (command.kind != Command::kLaunch && command.bytes == 0) return absl::OkStatus();
  pending_.commands.push_back(std::move(command));
  const bool full = pending_.commands.size() >= kLongestBatch || staged_bytes_ >= kMostStagedBytes;
  return full ? Drain(kMostBatchesAhead) : absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<void>> Queue::Stage(int64_t bytes, bool& pinned) {
  absl::StatusOr<std::shared_ptr<void>> block;
  if (bytes <= kMostStagedBytes) block = staging_->Take(bytes, Purpose::kTensor);
  pinned = block.ok();
  return pinned ? block : AllocateBlock(bytes);
}

absl::Status Queue::Transfer(Command command, std::shared_ptr<const void> keep, bool pinned) {
  if (command.bytes == 0) return absl::OkStatus();
  const std::lock_guard lock(mutex_);
  HR_RETURN_IF_ERROR(status_);
  pending_.kept.push_back(std::move(keep));
  pending_.recordable &= pinned;
  staged_bytes_ += command.bytes;
  return Add(std::move(command));
}

absl::Status Queue::Upload(void* to, int64_t bytes, absl::FunctionRef<void(char*)> fill) {
  bool pinned = false;
  HR_ASSIGN_OR_RETURN(const std::shared_ptr<void> staged, Stage(bytes, pinned));
  fill(static_cast<char*>(staged.get()));
  return Transfer({Command::kUpload, {staged.get(), to}, bytes}, staged, pinned);
}

absl::Status Queue::Upload(const void* from, void* to, int64_t bytes) {
  return Upload(to, bytes, [&](char* staged) { std::memcpy(staged, from, bytes); });
}

absl::StatusOr<std::shared_ptr<void>> Queue::StartDownload(const void* from, int64_t bytes) {
  bool pinned = false;
  HR_ASSIGN_OR_RETURN(std::shared_ptr<void> staged, Stage(bytes, pinned));
  // The block may still hold the right answer from the last run, which would hide a missing wait.
  if (device_.properties().is_virtual) std::memset(staged.get(), 0xFF, bytes);
  HR_RETURN_IF_ERROR(Transfer({Command::kDownload, {const_cast<void*>(from), staged.get()}, bytes}, staged, pinned));
  return staged;
}

absl::StatusOr<Tensor> Queue::Clone(const Tensor& tensor, Purpose purpose) {
  HR_ASSIGN_OR_RETURN(Tensor copy, Allocate(tensor.dtype(), tensor.shape(), purpose));
  HR_RETURN_IF_ERROR(Push({Command::kCopy, {tensor.raw(), copy.raw()}, tensor.num_bytes()}));
  return copy;
}

absl::StatusOr<Tensor> Queue::CopyIn(const Tensor& tensor, Purpose purpose) {
  HR_ASSIGN_OR_RETURN(Tensor copy, Allocate(tensor.dtype(), tensor.shape(), purpose));
  HR_RETURN_IF_ERROR(Transfer({Command::kUpload, {tensor.raw(), copy.raw()}, tensor.num_bytes()}, nullptr, false));
  Stop never;
  HR_RETURN_IF_ERROR(Wait(never));
  return copy;
}

absl::StatusOr<Tensor> Queue::CopyOut(const Tensor& tensor) {
  HR_ASSIGN_OR_RETURN(Tensor copy, Tensor::Allocate(tensor.dtype(), tensor.shape()));
  const Command download = {Command::kDownload, {tensor.raw(), copy.raw()}, tensor.num_bytes()};
  HR_RETURN_IF_ERROR(Transfer(download, copy.buffer(), false));
  Stop never;
  HR_RETURN_IF_ERROR(Wait(never));
  return copy;
}

absl::Status Queue::Flush() {
  if (batches_ != nullptr && process_ != getpid()) {
    static_cast<void>(batches_.release());  // NOLINT(bugprone-unused-return-value): it is the parent's
    status_ = absl::FailedPreconditionError("A session that has used a GPU cannot be used in a forked process");
  }
  if (!status_.ok() || pending_.commands.empty()) return status_;
  status_ = [&]() -> absl::Status {
    if (batches_ == nullptr) {
      HR_ASSIGN_OR_RETURN(std::unique_ptr<Stream> stream, device_.NewStream());
      batches_ = std::make_unique<Batches>(std::move(stream));
      process_ = getpid();
    }
    if (memory_->TakeBackResults()) HR_RETURN_IF_ERROR(device_.AwaitOthers());
    const size_t count = pending_.commands.size();
    staged_bytes_ = 0;
    HR_ASSIGN_OR_RETURN(const bool replayed, batches_->Start(std::exchange(pending_, {})));
    if (options_.log) {
      options_.log(
          absl::StrCat("headrace: ", options_.name, replayed ? " replays " : " launches ", count, " commands"));
    }
    return absl::OkStatus();
  }();
  return status_ = Annotate(status_, options_.name);
}

absl::StatusOr<bool> Queue::HasFinished(int64_t batch) {
  HR_RETURN_IF_ERROR(status_);
  const absl::StatusOr<bool> finished = batches_->HasFinished(batch);
  return finished.ok() ? finished : (status_ = Annotate(finished.status(), options_.name));
}

absl::Status Queue::Drain(int64_t batches_left) {
  HR_RETURN_IF_ERROR(Flush());
  if (batches_ == nullptr) return absl::OkStatus();
  return PollUntil([&] { return HasFinished(batches_->started() - batches_left); });
}

absl::Status Queue::Wait(Stop& stop) {
  std::unique_lock lock(mutex_);
  HR_RETURN_IF_ERROR(Flush());
  if (batches_ == nullptr) return absl::OkStatus();
  const int64_t last = batches_->started();
  lock.unlock();
  return PollUntil([&]() -> absl::StatusOr<bool> {
    if (stop.Poll()) return stop.status();
    const std::lock_guard polling(mutex_);
    return HasFinished(last);
  });
}

void Queue::Close() {
  const std::lock_guard lock(mutex_);
  pending_ = {};
  Flush().IgnoreError();  // it notices a fork
  batches_.reset();
  status_ = absl::CancelledError("The session was closed");
  memory_->Close();
  staging_->Close();
}

}  // namespace hr
