#include "distributed/collectives/gpu_side.h"

#include <algorithm>
#include <map>

#include "core/await.h"
#include "core/fingerprint.h"
#include "core/memory.h"

namespace hr::collectives {
namespace {

// The elements that an item takes in the buffer, so that the next is aligned.
int64_t RoomFor(const Terms::Item& item) {
  return RoundUp(item.shape.num_elements(), kDeviceAlignment / SizeOf(item.dtype));
}

// Each GPU has one, for good.
absl::StatusOr<Batches*> SecondStream(Device& device) {
  static auto* streams = new std::map<Device*, Batches>;
  if (const auto found = streams->find(&device); found != streams->end()) return &found->second;
  HR_ASSIGN_OR_RETURN(std::unique_ptr<Stream> stream, device.NewStream());
  return &streams->try_emplace(&device, std::move(stream)).first->second;
}

}  // namespace

GpuSide::GpuSide(std::shared_ptr<const Terms> terms, Queue& queue, Nccl* nccl)
    : terms_(std::move(terms)),
      queue_(&queue),
      device_(queue.device()),
      host_(dynamic_cast<gpu::GuestHost&>(device_)),
      nccl_(nccl) {}

absl::StatusOr<std::unique_ptr<GpuSide>> GpuSide::Pack(std::shared_ptr<const Terms> terms,
                                                       absl::Span<const void* const> inputs, Queue& queue, Nccl* nccl) {
  int64_t room = 0;
  for (const Terms::Item& item : terms->items) room += RoomFor(item);
  const DType dtype = terms->items[0].dtype;
  std::unique_ptr<GpuSide> side(new GpuSide(std::move(terms), queue, nccl));
  HR_ASSIGN_OR_RETURN(side->buffer_, queue.Allocate(dtype, {std::max<int64_t>(room, 1)}, Purpose::kTensor));
  for (size_t i = 0; const Tensor& item : side->items())
    HR_RETURN_IF_ERROR(queue.Push({Command::kCopy, {const_cast<void*>(inputs[i++]), item.raw()}, item.num_bytes()}));
  return side;
}

std::vector<Tensor> GpuSide::ItemsOf(const Tensor& buffer) const {
  std::vector<Tensor> items;
  for (int64_t offset = 0; const Terms::Item& item : terms_->items) {
    items.push_back(buffer.View(item.shape, offset));
    offset += RoomFor(item);
  }
  return items;
}

absl::StatusOr<uint64_t> GpuSide::IdentityOf(Device& device, const Nccl* nccl) {
  if (nccl == nullptr || (device.properties().is_virtual && !nccl->was_chosen())) return 0;
  HR_ASSIGN_OR_RETURN(const std::string identity, dynamic_cast<gpu::GuestHost&>(device).Identity());
  return Fingerprint64(identity) | 1;
}

absl::Status GpuSide::Connect(const Nccl::Gpus& gpus, const NcclCalls::Id& id, int rank, Patience patience) {
  HR_RETURN_IF_ERROR(host_.WhileCurrent([&] { return nccl_->Connect(gpus, id, rank); }));
  return PollUntil([&]() -> absl::StatusOr<bool> {
    HR_RETURN_IF_ERROR(patience());
    return nccl_->IsIdle(gpus);
  });
}

// What lies between the items is exchanged too, and never read.
absl::Status GpuSide::Exchange(const Nccl::Gpus& gpus, Patience patience) {
  const auto start = [nccl = nccl_, gpus, kind = terms_->kind, dtype = buffer_.dtype(), count = buffer_.num_elements()](
                         void* stream, absl::Span<void* const> args) {
    nccl->Start(gpus, kind, Tensor::Borrow(dtype, {count}, args[0]), stream);
  };
  HR_RETURN_IF_ERROR(Perform({.commands = {{.args = {buffer_.raw()}, .launcher = host_.Admit(start)}}}, [&] {
    HR_RETURN_IF_ERROR(nccl_->IsIdle(gpus).status());
    return patience();
  }));
  return nccl_->IsIdle(gpus).status();
}

absl::StatusOr<std::vector<Tensor>> GpuSide::Download(Patience patience) {
  HR_ASSIGN_OR_RETURN(const Tensor copy, Tensor::Allocate(buffer_.dtype(), buffer_.shape()));
  const Command download = {Command::kDownload, {buffer_.raw(), copy.raw()}, copy.num_bytes()};
  HR_RETURN_IF_ERROR(Perform({.commands = {download}, .kept = {copy.buffer()}}, patience));
  return ItemsOf(copy);
}

absl::Status GpuSide::Perform(Batch batch, Patience patience) {
  HR_ASSIGN_OR_RETURN(Batches * stream, SecondStream(device_));
  batch.recordable = false;
  HR_RETURN_IF_ERROR(stream->Start(std::move(batch)).status());
  return PollUntil([&]() -> absl::StatusOr<bool> {
    HR_RETURN_IF_ERROR(patience());
    return stream->HasFinished(stream->started());
  });
}

}  // namespace hr::collectives
