// The executor. A frame holds all that one run changes, and is used again by later runs, one at a time.
#pragma once

#include <memory>
#include <vector>

#include "core/stop.h"
#include "graph/device_work.h"
#include "session/dynamic_step.h"
#include "session/plan.h"

namespace hr {

class Frame {
 public:
  // The feeds and results of a nested frame stay within the session, so they may share memory.
  explicit Frame(bool nested = false) : nested_(nested) {}

  const Plan* plan() const { return plan_.get(); }
  void Adopt(std::shared_ptr<const Plan> plan);

  // The feeds must suit the plan, and the arena must be as large as it says. Work on GPUs may still be under way
  // afterwards. The observer may be null.
  absl::StatusOr<std::vector<Tensor>> Run(FeedReader feed, char* arena, Stop& stop, DeviceWork& devices,
                                          Observer* observer);

 private:
  void Bind(FeedReader feed, char* arena);
  absl::Status BindGpus(DeviceWork& devices);
  // Any stretch of the plan can be run by itself, so the profiler needs no hook in here.
  absl::Status Perform(absl::Span<const Plan::Action> actions, internal::RunState state);
  absl::Status PerformTimed(const internal::RunState& state);
  // A step's error, with the shapes that it met and its device.
  [[gnu::cold]] absl::Status Situate(const Step& step, const absl::Status& status, const Stop& stop) const;
  absl::Status PerformRare(const Plan::Action& action, internal::RunState& state);
  absl::StatusOr<std::vector<Tensor>> HandOver();
  Purpose ResultPurpose() const { return nested_ ? Purpose::kTensor : Purpose::kResult; }

  bool nested_;
  std::shared_ptr<const Plan> plan_;
  char* arena_ = nullptr;             // the one that `data_` points into
  std::vector<void*> data_;           // by slot
  std::vector<Tensor> tensors_;       // by slot: those on the heap, while they are alive
  std::vector<DynamicStep> dynamic_;  // by Action::index

  struct GpuArena {
    std::shared_ptr<void> block;  // during a run
    char* data = nullptr;         // the one that `data_` points into
  };
  std::vector<GpuArena> gpu_arenas_;
  std::vector<Tensor> gpu_constants_;  // by slot, once they are all there
};

}  // namespace hr
