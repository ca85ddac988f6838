// One exchange in which all ranks take part. They first compare what they mean to do, since MPI would combine whatever
// bytes it is given, and only then move the data.
#pragma once

#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "core/tensor.h"
#include "distributed/collectives/mpi.h"
#include "graph/objects.h"

namespace hr::collectives {

enum class Kind {
  kSum,
  kMean,
  kMin,
  kMax,
  kBroadcast,  // all get rank 0's tensors
  kGather,     // all get each tensor's rows from all ranks, in order of rank
};

// What the ranks must agree on. But in a gather, all tensors have one type.
struct Terms {
  struct Item {
    std::string label;
    DType dtype;
    Shape shape;
  };

  Kind kind;
  std::string name;  // such as "the sum 'loss'"
  std::vector<Item> items;
  std::string text;  // all of the above, with a line for the name and for each item
  uint64_t fingerprint;

  static Terms Of(Kind kind, std::string name, std::vector<Item> items);
};

// Not thread-safe. It must live until it is complete, or for ever if it is given up, since MPI holds its buffers.
class Collective : public Object {
 public:
  // Copies the inputs, of which there is one for each item. `ranks` is their number.
  static absl::StatusOr<std::shared_ptr<Collective>> Make(std::shared_ptr<const Terms> terms,
                                                          absl::Span<const void* const> inputs, int ranks);

  // Does what can be done without waiting, and says whether it is complete. All ranks must complete one collective
  // before they advance the next. Where they disagree, all get the same error.
  absl::StatusOr<bool> Advance(const Mpi& mpi);

  const std::string& name() const { return terms_->name; }
  // Once it is complete: one for each item.
  std::vector<Tensor>& results() { return results_; }

  int64_t number = 0;  // how many this rank started before it
  bool complete = false;

 private:
  // What each rank tells all the others first.
  struct Offer {
    uint64_t fingerprint;
    int64_t text_bytes;
    int64_t rows;
  };
  // Posts at most one request. It may append further steps.
  using Step = std::function<absl::Status(const Mpi&)>;

  absl::Status Compare(const Mpi& mpi);
  absl::Status Explain(const Mpi& mpi);
  absl::Status PlanReduction(const Mpi& mpi);
  absl::Status PlanGather(const Mpi& mpi);
  absl::Status Gather(const Mpi& mpi, const void* from, void* to, int64_t Offer::* count, int64_t unit);

  std::shared_ptr<const Terms> terms_;
  std::vector<Tensor> sent_;  // one for each item in a gather, and else all in one
  std::vector<Tensor> results_;
  std::deque<Step> steps_;
  Mpi::Handle request_ = nullptr;
  Offer offer_ = {};
  std::vector<Offer> offers_;          // by rank
  std::vector<int> counts_, offsets_;  // by rank, for the gather that is under way
  std::string texts_;
};

}  // namespace hr::collectives
