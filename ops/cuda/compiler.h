// Decides how each job is done.
#pragma once

#include <optional>

#include "ops/cuda/tuner.h"
#include "ops/gpu/jobs.h"

namespace hr::cuda {

// One for each device. Thread-safe, and the device must be current.
class Compiler {
 public:
  explicit Compiler(int compute_capability) : compute_capability_(compute_capability) {}

  absl::StatusOr<Routine> Compile(const gpu::Job& job);

 private:
  template <class Job>
  absl::StatusOr<Routine> For(const Job& job);
  absl::StatusOr<Routine> For(const gpu::Map& job);
  absl::StatusOr<Routine> For(const gpu::Sort& job);
  absl::StatusOr<Routine> For(const gpu::Scan& job);
  absl::StatusOr<Routine> For(const gpu::Product& job);
  absl::StatusOr<Routine> For(const gpu::Convolution& job);
  absl::StatusOr<Routine> For(const gpu::Pool& job);
  absl::StatusOr<Routine> For(const gpu::PoolGradient& job);
  absl::StatusOr<Routine> For(const gpu::LayerNorm& job);
  absl::StatusOr<Routine> For(const gpu::Attention& job);

  // Empty if the library declines, or is not to be used.
  template <class Job>
  absl::StatusOr<std::optional<Routine>> Tune(const Job& job, Tuner::Propose propose);
  template <class Job>
  absl::StatusOr<Routine> TunedOrPlain(const Job& job, Tuner::Propose propose);

  const int compute_capability_;
  Tuner tuner_;
};

}  // namespace hr::cuda
