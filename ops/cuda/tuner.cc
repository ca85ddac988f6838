#include "ops/cuda/tuner.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <limits>
#include <utility>

#include "absl/strings/numbers.h"
#include "core/memory.h"
#include "ops/cuda/plain.h"
#include "ops/cuda/samples.h"

namespace hr::cuda {
namespace {

constexpr size_t kMostChoices = 4096;

template <class... Parts>
void Log(const Trial& trial, const Parts&... parts) {
  static const bool wanted = Setting("HEADRACE_DEBUG", 0) >= 1;
  if (wanted) std::fputs(absl::StrCat("cuda: ", trial.name, ": ", parts..., "\n").c_str(), stderr);
}

// The memory of one trial.
class Bench {
 public:
  Bench(const Trial& trial, const Lane& lane) : trial_(trial), lane_(lane) {}
  ~Bench() { lane_.Wait().IgnoreError(); }

  absl::Status Allocate(int64_t workspace_bytes) {
    Ints ends = {0};
    const auto add = [&](int64_t bytes) { ends.push_back(ends.back() + RoundUp(bytes, kWorkspaceAlignment)); };
    for (const int64_t elements : trial_.elements) add(elements * SizeOf(trial_.dtype));
    for (const int64_t bytes : {ResultBytes(), int64_t{sizeof(int32_t)}, workspace_bytes}) add(bytes);
    HR_CUDA(cudaMalloc(memory_.out(), ends.back()));
    const auto part = [&](size_t i) {
      return ends[i] < ends[i + 1] ? static_cast<char*>(memory_.get()) + ends[i] : nullptr;
    };
    const size_t count = trial_.elements.size();
    for (size_t i = 0; i < count; ++i) args_.push_back(part(i));
    wanted_ = part(count);
    flag_ = part(count + 1);
    workspace_ = part(count + 2);
    return Fill(Sample::kNumbers);
  }

  // In microseconds. Small kernels take less time than starting them does, so a graph of several is what is timed.
  absl::StatusOr<float> Time(const Routine& routine) const {
    const int repeats = trial_.elements[trial_.result] * trial_.terms < int64_t{1} << 30 ? 8 : 2;
    const auto start = [&] {
      for (int i = 0; i < repeats; ++i) HR_RETURN_IF_ERROR(routine.start(lane_, args_, workspace_));
      return absl::OkStatus();
    };
    HR_RETURN_IF_ERROR(routine.start(lane_, args_, workspace_));  // the library may have yet to load it
    HR_ASSIGN_OR_RETURN(const GraphExec graph, lane_.Capture(start));
    Event begin, end;
    HR_CUDA(cudaEventCreateWithFlags(begin.out(), cudaEventDefault));
    HR_CUDA(cudaEventCreateWithFlags(end.out(), cudaEventDefault));
    float best = std::numeric_limits<float>::max();
    for (int round = 0; round < 3; ++round) {
      HR_CUDA(cudaEventRecord(begin.get(), lane_.stream()));
      HR_CUDA(cudaGraphLaunch(graph.get(), lane_.stream()));
      HR_CUDA(cudaEventRecord(end.get(), lane_.stream()));
      HR_RETURN_IF_ERROR(lane_.Wait());
      float milliseconds = 0;
      HR_CUDA(cudaEventElapsedTime(&milliseconds, begin.get(), end.get()));
      best = std::min(best, milliseconds * 1000 / repeats);
    }
    return best;
  }

  absl::Status Verify(const Routine& routine, const Routine& probe) const {
    if (!trial_.extremes) return Agree(routine, probe);
    for (const Sample::Kind kind : {Sample::kNumbers, Sample::kSomeNan, Sample::kAllNan, Sample::kAllBottom}) {
      HR_RETURN_IF_ERROR(Fill(kind));
      HR_RETURN_IF_ERROR(Agree(routine, probe));
    }
    return absl::OkStatus();
  }

 private:
  int64_t ResultBytes() const { return trial_.elements[trial_.result] * SizeOf(trial_.dtype); }

  template <class Job>
  absl::Status Start(const Job& job, Pointers args) const {
    HR_ASSIGN_OR_RETURN(const Routine routine, Plain(job));
    return routine.start(lane_, args, nullptr);
  }

  absl::Status Fill(Sample::Kind kind) const {
    for (size_t i = 0; i < args_.size(); ++i) {
      if (args_[i] != nullptr) HR_RETURN_IF_ERROR(Start(Sample{trial_.dtype, kind, i, trial_.elements[i]}, {args_[i]}));
    }
    return absl::OkStatus();
  }

  // The probe writes its items over a copy of the routine's result, which should change nothing.
  absl::Status Agree(const Routine& routine, const Routine& probe) const {
    void* found = args_[trial_.result];
    std::vector<void*> probe_args = args_;
    probe_args[trial_.result] = wanted_;
    HR_CUDA(cudaMemsetAsync(found, 0x7F, ResultBytes(), lane_.stream()));  // huge numbers, in place of another's answer
    HR_CUDA(cudaMemsetAsync(flag_, 0, sizeof(int32_t), lane_.stream()));
    HR_RETURN_IF_ERROR(routine.start(lane_, args_, workspace_));
    HR_CUDA(cudaMemcpyAsync(wanted_, found, ResultBytes(), cudaMemcpyDeviceToDevice, lane_.stream()));
    HR_RETURN_IF_ERROR(probe.start(lane_, probe_args, nullptr));
    HR_RETURN_IF_ERROR(Start(Compare{trial_.dtype, trial_.elements[trial_.result]}, {found, wanted_, flag_}));
    int32_t differs = 0;
    HR_CUDA(cudaMemcpyAsync(&differs, flag_, sizeof differs, cudaMemcpyDeviceToHost, lane_.stream()));
    HR_RETURN_IF_ERROR(lane_.Wait());
    return differs == 0 ? absl::OkStatus() : absl::InternalError("its answer differs from the plain kernel's");
  }

  const Trial& trial_;
  const Lane& lane_;
  Owned<void*, cudaFree> memory_;
  std::vector<void*> args_;
  void *wanted_ = nullptr, *flag_ = nullptr, *workspace_ = nullptr;
};

// An error is one that has left the device unusable.
absl::StatusOr<std::optional<Routine>> Race(const Trial& trial, const Lane& lane, absl::Span<const Routine> candidates,
                                            const Routine& probe) {
  Bench bench(trial, lane);
  const absl::Status room = bench.Allocate(std::ranges::max(candidates, {}, &Routine::workspace_bytes).workspace_bytes);
  if (absl::IsResourceExhausted(room)) {
    Log(trial, "no memory for a trial");
    return trial.trusted ? std::optional(candidates.front()) : std::nullopt;
  }
  HR_RETURN_IF_ERROR(room);

  // One that cannot be timed comes last: another library's thread may only have spoilt the capture.
  std::vector<std::pair<float, size_t>> times;
  for (size_t i = 0; i < candidates.size(); ++i) {
    times.emplace_back(bench.Time(candidates[i]).value_or(std::numeric_limits<float>::infinity()), i);
    HR_RETURN_IF_ERROR(lane.Wait());
  }
  std::ranges::sort(times);
  for (const auto& [microseconds, i] : times) {
    const absl::Status verdict = bench.Verify(candidates[i], probe);
    Log(trial, candidates[i].libraries != 0 ? absl::StrCat("algorithm ", i) : "the plain kernel", " takes ",
        microseconds, " us", verdict.ok() ? ", and is chosen" : ", but ", verdict.message());
    if (verdict.ok()) return candidates[i];
    HR_RETURN_IF_ERROR(lane.Wait());
  }
  return std::nullopt;
}

}  // namespace

absl::StatusOr<std::optional<Routine>> Tuner::Choose(const Trial& trial, Propose propose, const Routine& probe,
                                                     const Routine* rival) {
  const std::lock_guard lock(mutex_);
  if (const auto found = chosen_.find(trial.name); found != chosen_.end()) return found->second;
  HR_RETURN_IF_ERROR(lane_.Open(trial.library));
  std::optional<Routine> choice;
  absl::StatusOr<std::vector<Routine>> candidates = propose(lane_);
  if (absl::IsResourceExhausted(candidates.status())) return candidates.status();
  if (!candidates.ok() || candidates->empty()) {
    Log(trial, "the library declines. ", candidates.status().message());
  } else {
    if (rival != nullptr) candidates->push_back(*rival);
    HR_ASSIGN_OR_RETURN(choice, Race(trial, lane_, *candidates, probe));
  }
  if (chosen_.size() == kMostChoices) chosen_.clear();
  return chosen_.emplace(trial.name, std::move(choice)).first->second;
}

int Setting(const char* name, int fallback) {
  const char* text = std::getenv(name);
  int number = 0;
  return text != nullptr && absl::SimpleAtoi(text, &number) ? number : fallback;
}

}  // namespace hr::cuda
