// What one run has under way on GPUs, its loops and branches included. Only the thread of the run may use it.
#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "core/fault.h"
#include "core/queue.h"
#include "graph/constant_cache.h"
#include "graph/provenance.h"

namespace hr {

class DeviceWork {
 public:
  // Finish will wait for this queue.
  void Use(Queue& queue) { Find(queue); }

  // While it lives, the run is inside this loop or branch. Its owner keeps the turn up to date.
  class Inside {
   public:
    Inside(DeviceWork& work, const Turn& turn) : work_(work), turn_(turn), outer_(std::exchange(work.inside_, this)) {}
    Inside(const Inside&) = delete;
    ~Inside() { work_.inside_ = outer_; }

   private:
    friend class DeviceWork;

    DeviceWork& work_;
    const Turn& turn_;
    const Inside* outer_;
  };

  // The types and shapes for which a kernel was prepared.
  using Inputs = std::shared_ptr<const std::vector<internal::TensorInfo>>;
  // For one launch of a kernel that can fail. If the marks have run out, it first waits, as Check does.
  absl::StatusOr<void*> Fault(Queue& queue, Inputs inputs, Stop& stop);
  // For one that must do nothing after a failure. Null if nothing can have failed.
  void* Guard(Queue& queue) { return Find(queue).fault.get(); }

  absl::StatusOr<std::shared_ptr<void>> StartDownload(Queue& queue, const void* from, int64_t bytes);
  // Returns once the downloads have arrived, or with the fault that has made them worthless.
  absl::Status AwaitDownloads(Queue& queue, Stop& stop);

  // Waits for the kernels that can fail, and returns the first fault. Whatever has an effect on the host asks first.
  absl::Status Check(Stop& stop);

  // Waits for everything, and returns how the run ended: a fault goes before `outcome`, as it came about earlier.
  absl::Status Finish(const absl::Status& outcome, Stop& stop) {
    return lanes_.empty() ? outcome : FinishLanes(outcome, stop);
  }

 private:
  struct Launch {
    Inputs inputs;
    absl::InlinedVector<Turn, 2> turns;  // the innermost first
  };

  struct Lane {
    Queue* queue;
    std::shared_ptr<void> fault;
    std::vector<Launch> unchecked;  // by mark
    bool downloading = false;
  };

  Lane& Find(Queue& queue);
  absl::Status Await(Lane& lane, Stop& stop);
  absl::Status FinishLanes(const absl::Status& outcome, Stop& stop);

  absl::InlinedVector<Lane, 1> lanes_;
  absl::Status fault_;
  const Inside* inside_ = nullptr;
};

// These take null for the host.
absl::StatusOr<Tensor> AllocateOn(Queue* queue, DType dtype, Shape shape, Purpose purpose);
absl::StatusOr<Tensor> CloneOn(Queue* queue, const Tensor& tensor, Purpose purpose);
// A constant of the host, which is copied to each GPU once.
absl::StatusOr<Tensor> ConstantOn(Queue* queue, const Tensor& value, ConstantCache& constants);

}  // namespace hr
