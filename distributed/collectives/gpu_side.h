// What a rank whose tensors are on a GPU does in a collective.
//
// They are copied into a buffer of the collective's own. The rest is done on a second stream, so that the session's
// queue can go on computing. The host orders the two: it waits for the copies, and later for the collective.
#pragma once

#include <memory>
#include <vector>

#include "core/queue.h"
#include "distributed/collectives/nccl.h"
#include "ops/gpu/guests.h"

namespace hr::collectives {

// Whether to go on waiting: it gives the error of a job that has failed.
using Patience = absl::FunctionRef<absl::Status()>;

// It may outlive the session. Its methods that take a Patience must all be called by one thread of the process.
class GpuSide {
 public:
  // Pushes the copies, for which the caller must wait. There is an input for each item. `nccl` may be null.
  static absl::StatusOr<std::unique_ptr<GpuSide>> Pack(std::shared_ptr<const Terms> terms,
                                                       absl::Span<const void* const> inputs, Queue& queue, Nccl* nccl);
  // The same for all ranks on one GPU. 0 if NCCL cannot be used here.
  static absl::StatusOr<uint64_t> IdentityOf(Device& device, const Nccl* nccl);

  Nccl& nccl() const { return *nccl_; }
  absl::Status Connect(const Nccl::Gpus& gpus, const NcclCalls::Id& id, int rank, Patience patience);
  // Works in place. It succeeds only once it is complete, since what an aborted NCCL leaves must not reach a variable.
  absl::Status Exchange(const Nccl::Gpus& gpus, Patience patience);
  // For the way through the host: the items, there.
  absl::StatusOr<std::vector<Tensor>> Download(Patience patience);

  // The items on the GPU, and the queue that packed them, which may be gone.
  Queue* queue() const { return queue_; }
  std::vector<Tensor> items() const { return ItemsOf(buffer_); }

 private:
  GpuSide(std::shared_ptr<const Terms> terms, Queue& queue, Nccl* nccl);

  std::vector<Tensor> ItemsOf(const Tensor& buffer) const;
  absl::Status Perform(Batch batch, Patience patience);

  std::shared_ptr<const Terms> terms_;
  Queue* queue_;
  Device& device_;
  gpu::GuestHost& host_;
  Nccl* nccl_;
  Tensor buffer_;
};

}  // namespace hr::collectives
