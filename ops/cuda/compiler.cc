#include "ops/cuda/compiler.h"

#include <utility>
#include <variant>
#include <vector>

#include "ops/cuda/attention.h"
#include "ops/cuda/cudnn_plans.h"
#include "ops/cuda/map_compiler.h"
#include "ops/cuda/plain.h"
#include "ops/cuda/pooling.h"
#include "ops/cuda/product.h"
#include "ops/cuda/trials.h"

namespace hr::cuda {
namespace {

using Proposals = absl::StatusOr<std::vector<Routine>>;

// When cuBLASLt and cuDNN are used. The first and the last are for finding out which kernel is at fault.
enum class Use : uint8_t { kNever, kIfFaster, kIfAble };

Use LibraryUse() {
  static const int setting = Setting("HEADRACE_CUDA_LIBRARIES", 1);
  return setting <= 0 ? Use::kNever : setting == 1 ? Use::kIfFaster : Use::kIfAble;
}

// Beyond this a plain kernel has no chance, and it would take long to time.
bool IsLight(const Trial& trial) {
  return trial.terms <= 1024 && trial.elements[trial.result] * trial.terms <= 1 << 28;
}

Proposals Plans(const absl::StatusOr<Operation>& operation, Precision precision, const Lane& lane) {
  HR_RETURN_IF_ERROR(operation.status());
  return ProposePlans(*operation, precision, lane.cudnn());
}

Proposals Only(const absl::StatusOr<Routine>& routine) {
  HR_RETURN_IF_ERROR(routine.status());
  return std::vector{*routine};
}

}  // namespace

template <class Job>
absl::StatusOr<std::optional<Routine>> Compiler::Tune(const Job& job, Tuner::Propose propose) {
  if (LibraryUse() == Use::kNever || (job.dtype != kFloat && job.dtype != kDouble)) return std::nullopt;
  constexpr int64_t kProbes = 4093;  // a prime, so that they do not all fall in one column
  const Trial trial = TrialOf(job);
  HR_ASSIGN_OR_RETURN(const Routine plain, Plain(job));
  HR_ASSIGN_OR_RETURN(const Routine probe, Plain(job, job.count() / kProbes | 1));
  return tuner_.Choose(trial, propose, probe, LibraryUse() == Use::kIfFaster && IsLight(trial) ? &plain : nullptr);
}

template <class Job>
absl::StatusOr<Routine> Compiler::TunedOrPlain(const Job& job, Tuner::Propose propose) {
  HR_ASSIGN_OR_RETURN(std::optional<Routine> tuned, Tune(job, propose));
  return tuned ? *std::move(tuned) : Plain(job);
}

template <class Job>
absl::StatusOr<Routine> Compiler::For(const Job& job) {
  return Plain(job);
}

absl::StatusOr<Routine> Compiler::For(const gpu::Map& job) { return MapRoutine(job, compute_capability_); }
absl::StatusOr<Routine> Compiler::For(const gpu::Sort& job) { return SortRoutine(job); }
absl::StatusOr<Routine> Compiler::For(const gpu::Scan& job) { return ScanRoutine(job); }

absl::StatusOr<Routine> Compiler::For(const gpu::Product& job) {
  return TunedOrPlain(job, [&](const Lane& lane) { return ProposeProducts(job, lane); });
}

absl::StatusOr<Routine> Compiler::For(const gpu::Convolution& job) {
  // Tensor cores round no doubles.
  const Precision precision = job.dtype == kDouble ? Precision::kTf32 : job.precision;
  return TunedOrPlain(job, [&](const Lane& lane) { return Plans(DescribeConvolution(job), precision, lane); });
}

absl::StatusOr<Routine> Compiler::For(const gpu::Pool& job) {
  return TunedOrPlain(job, [&](const Lane&) { return Only(PoolRoutine(job)); });
}

absl::StatusOr<Routine> Compiler::For(const gpu::PoolGradient& job) {
  return TunedOrPlain(job, [&](const Lane&) { return Only(PoolRoutine(job)); });
}

absl::StatusOr<Routine> Compiler::For(const gpu::LayerNorm& job) {
  // cuDNN compiles a kernel for each shape, and on so few elements could never win that time back.
  if (LibraryUse() == Use::kIfFaster && job.rows * job.width < 1 << 20) return Plain(job);
  return TunedOrPlain(job, [&](const Lane& lane) { return Plans(DescribeLayerNorm(job), Precision::kFloat32, lane); });
}

absl::StatusOr<Routine> Compiler::For(const gpu::Attention& job) {
  if (LibraryUse() == Use::kNever) return Plain(job);
  const auto compile = [this](const gpu::Job& part) { return Compile(part); };
  if (const absl::StatusOr<Operation> operation = DescribeAttention(job); operation.ok()) {
    const auto propose = [&](const Lane& lane) -> Proposals {
      // Its operands are halves already, so no engine can round them further.
      HR_ASSIGN_OR_RETURN(std::vector<Routine> routines, ProposePlans(*operation, Precision::kFloat16, lane.cudnn()));
      for (Routine& routine : routines) {
        HR_ASSIGN_OR_RETURN(routine, AttentionInHalves(job, routine, compile));
      }
      return routines;
    };
    HR_ASSIGN_OR_RETURN(std::optional<Routine> fused, Tune(job, propose));
    if (fused) return *std::move(fused);
  }
  return AttentionByProducts(job, compile);
}

absl::StatusOr<Routine> Compiler::Compile(const gpu::Job& job) {
  return std::visit([this](const auto& own) { return For(own); }, job);
}

}  // namespace hr::cuda
