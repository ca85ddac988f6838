// A GPU kernel is a list of jobs, which are compiled when the step is prepared and pushed each time that it runs.
#pragma once

#include <memory>
#include <vector>

#include "graph/prepare.h"
#include "ops/gpu/jobs.h"

namespace hr::gpu {

// Where an argument of a launch comes from.
struct Arg {
  enum Kind : uint8_t { kNull, kInput, kOutput, kScratch, kConstant, kGiven, kFault, kGuard };

  Kind kind = kNull;
  int64_t index = 0;
};

inline Arg In(int i) { return {Arg::kInput, i}; }
inline Arg Out(int i = 0) { return {Arg::kOutput, i}; }
// A buffer that the kernel finds as it runs, such as a variable's.
inline Arg Given(int i) { return {Arg::kGiven, i}; }
inline constexpr Arg kNull = {};
// See DeviceWork::Fault and DeviceWork::Guard.
inline constexpr Arg kFault = {Arg::kFault}, kGuard = {Arg::kGuard};

class LaunchList {
 public:
  absl::Status operator()(RunContext& run, absl::Span<void* const> given = {}) const;

 private:
  friend class Launches;

  struct Launch {
    std::shared_ptr<const Launcher> launcher;
    std::vector<Arg> args;
  };

  Queue* queue_ = nullptr;
  std::vector<Launch> launches_;
  std::vector<Tensor> constants_;
  std::shared_ptr<const std::vector<TensorInfo>> inputs_;  // for the error, if a launch can fail
};

// Writes a LaunchList. The first error is kept for the end.
class Launches {
 public:
  explicit Launches(PrepareContext& c) : c_(c) { list_.queue_ = QueueOf(c); }

  PrepareContext& context() const { return c_; }
  FaultSite Site(FaultKind kind) const { return {&c_.node(), kind}; }

  Arg Scratch(int64_t elements, DType dtype) { return {Arg::kScratch, c_.Reserve(Dim(elements) * SizeOf(dtype))}; }
  // The tensor is on the GPU.
  Arg Constant(absl::StatusOr<Tensor> tensor);

  // A job with nothing to do is left out.
  Launches& Add(const Job& job, std::vector<Arg> args);

  absl::StatusOr<LaunchList> Build();
  absl::StatusOr<Kernel> Finish();

 private:
  PrepareContext& c_;
  LaunchList list_;
  absl::Status status_;
};

}  // namespace hr::gpu
