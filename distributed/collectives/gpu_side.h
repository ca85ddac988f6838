// What a rank whose tensors are on a GPU does in a collective.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "core/queue.h"
#include "distributed/collectives/nccl.h"
#include "ops/gpu/guests.h"

namespace hr::collectives {

// Whether to go on waiting: it gives the error of a run that is stopped, or of a job that has failed.
using Patience = absl::FunctionRef<absl::Status()>;

// It belongs to one run of one node, and only the thread of that run may use it.
class GpuSide {
 public:
  // `buffers` has the input and then the output of each item. `nccl` may be null.
  GpuSide(std::shared_ptr<const Terms> terms, Queue& queue, std::vector<void*> buffers, Nccl* nccl);

  // The same for all ranks on one GPU. 0 if NCCL cannot be used here.
  static absl::StatusOr<uint64_t> IdentityOf(Device& device, const Nccl* nccl);

  Nccl& nccl() const { return *nccl_; }
  absl::Status Connect(const Nccl::Gpus& gpus, const NcclCalls::Id& id, int rank, Patience patience);
  // Returns only once it is complete, since what NCCL leaves when it is aborted must not reach a variable.
  absl::Status Exchange(const Nccl::Gpus& gpus, Patience patience);

  // These are for the way through the host.
  absl::StatusOr<std::vector<std::shared_ptr<void>>> Download(Patience patience);
  absl::Status Upload(const std::vector<Tensor>& results);

 private:
  absl::Status AwaitQueue(Patience patience);

  std::shared_ptr<const Terms> terms_;
  Queue& queue_;
  gpu::GuestHost& host_;
  std::vector<void*> buffers_;
  Nccl* nccl_;
};

}  // namespace hr::collectives
