// One exchange in which all ranks take part. They first compare what they mean to do, since MPI would combine whatever
// bytes it is given, and only then move the data: with NCCL if each has them on a GPU of its own, and else with MPI.
#pragma once

#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "core/tensor.h"
#include "distributed/collectives/gpu_side.h"
#include "distributed/collectives/mpi.h"
#include "graph/objects.h"

namespace hr::collectives {

// Not thread-safe. It must live until it is complete, or for ever if it is given up, since MPI holds its buffers.
class Collective : public Object {
 public:
  // Copies the inputs, of which there is one for each item. `ranks` is their number.
  static absl::StatusOr<std::shared_ptr<Collective>> Make(std::shared_ptr<const Terms> terms,
                                                          absl::Span<const void* const> inputs, int ranks);
  // The inputs have been packed. It is no gather.
  static std::shared_ptr<Collective> MakeOnGpu(std::shared_ptr<const Terms> terms, std::unique_ptr<GpuSide> gpu,
                                               uint64_t identity, int ranks);

  // Does what can be done without waiting, and says whether it is complete. All ranks must complete one collective
  // before they advance the next. Where they disagree, all get the same error.
  absl::StatusOr<bool> Advance(const Mpi& mpi);

  // Work on a GPU may block, so it is an errand for another thread, and Advance does nothing until it has been ended.
  // Advance may be called while it is run.
  bool has_errand() const { return errand_ != nullptr; }
  absl::Status RunErrand(Patience patience) const { return errand_(patience); }
  void EndErrand() { errand_ = nullptr; }

  const std::string& name() const { return terms_->name; }
  // Once it is complete: one for each item, and the GPU that has them, or null. That ends with its session.
  std::vector<Tensor>& results() { return results_; }
  Queue* home() const { return home_; }

  int64_t number = 0;  // how many this rank started before it
  bool complete = false;

 private:
  // What each rank tells all the others first.
  struct Offer {
    uint64_t fingerprint;
    int64_t text_bytes;
    int64_t rows;
    uint64_t gpu;  // see GpuSide::IdentityOf
  };
  // Posts at most one request. It may append further steps.
  using Step = std::function<absl::Status(const Mpi&)>;

  using Errand = std::function<absl::Status(Patience)>;

  static std::shared_ptr<Collective> Begin(std::shared_ptr<const Terms> terms, uint64_t gpu, int ranks);
  absl::Status Pack(absl::Span<const void* const> inputs);
  void AddErrand(Errand errand);
  absl::Status Compare(const Mpi& mpi);
  absl::Status PlanOnGpu(const Mpi& mpi);
  absl::Status Explain(const Mpi& mpi);
  absl::Status PlanReduction(const Mpi& mpi);
  absl::Status PlanGather(const Mpi& mpi);
  absl::Status Gather(const Mpi& mpi, const void* from, void* to, int64_t Offer::* count, int64_t unit);

  std::shared_ptr<const Terms> terms_;
  std::vector<Tensor> sent_;  // one for each item in a gather, and else all in one
  std::vector<Tensor> results_;
  Queue* home_ = nullptr;
  std::deque<Step> steps_;
  Errand errand_;
  std::unique_ptr<GpuSide> gpu_;
  NcclCalls::Id id_ = {};
  Mpi::Handle request_ = nullptr;
  Offer offer_ = {};
  std::vector<Offer> offers_;          // by rank
  std::vector<int> counts_, offsets_;  // by rank, for the gather that is under way
  std::string texts_;
};

}  // namespace hr::collectives
