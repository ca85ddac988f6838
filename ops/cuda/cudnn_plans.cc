#include "ops/cuda/cudnn_plans.h"

#include <algorithm>
#include <memory>
#include <mutex>
#include <numeric>

namespace hr::cuda {
namespace {

constexpr size_t kMostPlans = 6;
constexpr size_t kMostCompiledPlans = 2;  // each can take a second
constexpr int64_t kMostWorkspace = 256 << 20;

struct Engine {
  Descriptor configuration;
  bool deterministic, compiles;
};

// Those that are exact enough, in the heuristic's order.
absl::StatusOr<std::vector<Engine>> FindEngines(const Descriptor& graph, cudnnBackendHeurMode_t mode,
                                                Precision precision, const Target& target) {
  Descriptor heuristic(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
  if (const auto* card = std::get_if<Descriptor>(&target)) heuristic.Set(CUDNN_ATTR_ENGINEHEUR_DEVICEPROP, *card);
  HR_RETURN_IF_ERROR(heuristic.Set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph)
                         .Set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, mode)
                         .Finalize());
  int64_t count = 0;
  HR_CUDA(cudnnBackendGetAttribute(heuristic.get(), CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_TYPE_BACKEND_DESCRIPTOR, 0,
                                   &count, nullptr));
  HR_ASSIGN_OR_RETURN(const std::vector<Descriptor> configurations,
                      heuristic.GetParts(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, count));
  std::vector<Engine> engines;
  for (const Descriptor& configuration : configurations) {
    const auto engine = configuration.GetParts(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1);
    if (!engine.ok() || engine->empty()) continue;
    const auto notes = engine->front().Get<cudnnBackendNumericalNote_t>(
        CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE, CUDNN_NUMERICAL_NOTE_TYPE_COUNT);
    const auto habits = engine->front().Get<cudnnBackendBehaviorNote_t>(
        CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE, CUDNN_BEHAVIOR_NOTE_TYPE_COUNT);
    if (!notes.ok() || !IsExactEnough(*notes, precision)) continue;
    engines.push_back({configuration, std::ranges::count(*notes, CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC) == 0,
                       habits.ok() && std::ranges::count(*habits, CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION) > 0});
  }
  return engines;
}

struct Plan {
  absl::Status Start(const Lane& lane, Pointers args, void* workspace) {
    absl::InlinedVector<void*, 6> pointers(args.begin(), args.begin() + tensors);
    if (scalar) pointers.push_back(&*scalar);
    Ints ids(pointers.size());
    std::iota(ids.begin(), ids.end(), 1);
    Descriptor pack(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
    HR_RETURN_IF_ERROR(pack.SetAll<void*>(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, pointers)
                           .Set(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, ids)
                           .Set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, workspace)
                           .Finalize());
    const std::lock_guard lock(mutex);
    return Check(cudnnBackendExecute(lane.cudnn(), descriptor.get(), pack.get()), "cudnnBackendExecute");
  }

  Descriptor descriptor = Descriptor(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
  int tensors = 0;
  alignas(kDeviceAlignment) std::optional<float> scalar;
  std::mutex mutex;  // cuDNN does not promise that threads can share a plan
};

absl::StatusOr<Routine> MakePlan(const Operation& operation, const Engine& engine, const Target& target) {
  const auto plan = std::make_shared<Plan>();
  plan->tensors = operation.tensors;
  plan->scalar = operation.scalar;
  if (const auto* card = std::get_if<Descriptor>(&target)) {
    plan->descriptor.Set(CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP, *card);
  } else {
    plan->descriptor.Set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, std::get<cudnnHandle_t>(target));
  }
  HR_RETURN_IF_ERROR(plan->descriptor.Set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, engine.configuration).Finalize());
  HR_ASSIGN_OR_RETURN(const std::vector<int64_t> workspace,
                      plan->descriptor.Get<int64_t>(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64, 1));
  HR_REQUIRE(!workspace.empty() && workspace[0] <= kMostWorkspace, "cuDNN wants too large a workspace");
  return Routine([plan](const Lane& own, Pointers args, void* memory) { return plan->Start(own, args, memory); },
                 workspace[0], kCudnn);
}

}  // namespace

bool IsExactEnough(absl::Span<const cudnnBackendNumericalNote_t> notes, Precision precision) {
  return std::ranges::all_of(notes, [&](cudnnBackendNumericalNote_t note) {
    switch (note) {
      case CUDNN_NUMERICAL_NOTE_TENSOR_CORE:  // which takes float32 as TF32
        return precision != Precision::kFloat32;
      case CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS:  // to float16, which lacks the range of bfloat16
        return precision == Precision::kFloat16;
      case CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION:
      case CUDNN_NUMERICAL_NOTE_FFT:
      case CUDNN_NUMERICAL_NOTE_WINOGRAD_TILE_13x13:
        return false;
      default:
        return true;
    }
  });
}

absl::StatusOr<std::vector<Routine>> ProposePlans(const Operation& operation, Precision precision,
                                                  const Target& target) {
  Descriptor graph(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
  if (const auto* handle = std::get_if<cudnnHandle_t>(&target)) {
    graph.Set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, *handle);
  }
  HR_RETURN_IF_ERROR(graph.Set(CUDNN_ATTR_OPERATIONGRAPH_OPS, operation.descriptor).Finalize());
  std::vector<Routine> routines;
  absl::Status refusal;
  for (const bool deterministic : {true, false}) {
    for (const cudnnBackendHeurMode_t mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
      const absl::StatusOr<std::vector<Engine>> engines = FindEngines(graph, mode, precision, target);
      refusal.Update(engines.status());
      for (const Engine& engine : engines.value_or(std::vector<Engine>())) {
        if (engine.deterministic != deterministic) continue;
        if (routines.size() >= (engine.compiles ? kMostCompiledPlans : kMostPlans)) continue;
        absl::StatusOr<Routine> routine = MakePlan(operation, engine, target);
        refusal.Update(routine.status());
        if (routine.ok()) routines.push_back(*std::move(routine));
      }
      if (!routines.empty()) return routines;
    }
  }
  HR_RETURN_IF_ERROR(refusal);
  return routines;
}

}  // namespace hr::cuda
