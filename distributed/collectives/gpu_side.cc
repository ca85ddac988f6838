#include "distributed/collectives/gpu_side.h"

#include <thread>

#include "core/fingerprint.h"

namespace hr::collectives {

GpuSide::GpuSide(std::shared_ptr<const Terms> terms, Queue& queue, std::vector<void*> buffers, Nccl* nccl)
    : terms_(std::move(terms)),
      queue_(queue),
      host_(dynamic_cast<gpu::GuestHost&>(queue.device())),
      buffers_(std::move(buffers)),
      nccl_(nccl) {}

absl::StatusOr<uint64_t> GpuSide::IdentityOf(Device& device, const Nccl* nccl) {
  if (nccl == nullptr || (device.properties().is_virtual && !nccl->was_chosen())) return 0;
  HR_ASSIGN_OR_RETURN(const std::string identity, dynamic_cast<gpu::GuestHost&>(device).Identity());
  return Fingerprint64(identity) | 1;
}

absl::Status GpuSide::Connect(const Nccl::Gpus& gpus, const NcclCalls::Id& id, int rank, Patience patience) {
  HR_RETURN_IF_ERROR(host_.WhileCurrent([&] { return nccl_->Connect(gpus, id, rank); }));
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds(1))) {
    HR_ASSIGN_OR_RETURN(const bool is_ready, nccl_->IsIdle(gpus));
    if (is_ready) return absl::OkStatus();
    HR_RETURN_IF_ERROR(patience());
  }
}

absl::Status GpuSide::Exchange(const Nccl::Gpus& gpus, Patience patience) {
  const auto start = [nccl = nccl_, gpus, terms = terms_](void* stream, absl::Span<void* const> buffers) {
    nccl->Start(gpus, *terms, buffers, stream);
  };
  HR_RETURN_IF_ERROR(queue_.Push({.args = {buffers_.begin(), buffers_.end()}, .launcher = host_.Admit(start)}));
  HR_RETURN_IF_ERROR(AwaitQueue([&] {
    HR_RETURN_IF_ERROR(nccl_->IsIdle(gpus).status());
    return patience();
  }));
  return nccl_->IsIdle(gpus).status();
}

absl::StatusOr<std::vector<std::shared_ptr<void>>> GpuSide::Download(Patience patience) {
  std::vector<std::shared_ptr<void>> inputs;
  for (size_t i = 0; const Terms::Item& item : terms_->items) {
    HR_ASSIGN_OR_RETURN(inputs.emplace_back(),
                        queue_.StartDownload(buffers_[2 * i++], item.shape.num_elements() * SizeOf(item.dtype)));
  }
  HR_RETURN_IF_ERROR(AwaitQueue(patience));
  return inputs;
}

absl::Status GpuSide::Upload(const std::vector<Tensor>& results) {
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i].num_bytes() > 0)
      HR_RETURN_IF_ERROR(queue_.Upload(results[i].raw(), buffers_[2 * i + 1], results[i].num_bytes()));
  }
  return absl::OkStatus();
}

absl::Status GpuSide::AwaitQueue(Patience patience) {
  for (;;) {
    Stop slice(absl::Milliseconds(10), nullptr, nullptr, nullptr);
    absl::Status status = queue_.Wait(slice);
    if (slice.status().ok()) return status;
    HR_RETURN_IF_ERROR(patience());
  }
}

}  // namespace hr::collectives
