#include "ops/cuda/stream.h"

#include <algorithm>
#include <deque>
#include <utility>
#include <vector>

#include "ops/cuda/lane.h"

namespace hr::cuda {
namespace {

const Routine& RoutineOf(const Command& command) { return static_cast<const Routine&>(*command.launcher); }

// NCCL can be captured only if all ranks do so together, and each decides for itself what it records.
struct Guest final : Launcher {
  explicit Guest(gpu::GuestHost::Work work) : work(std::move(work)) {}

  gpu::GuestHost::Work work;
};

const Guest* GuestOf(const Command& command) { return dynamic_cast<const Guest*>(command.launcher.get()); }

struct CudaRecording final : Recording {
  CudaRecording(int ordinal, GraphExec graph) : ordinal(ordinal), graph(std::move(graph)) {}
  ~CudaRecording() override {
    const OnDevice on_device(ordinal);
    graph = {};
  }

  int ordinal;
  GraphExec graph;
};

class CudaStream final : public Stream {
 public:
  CudaStream(int ordinal, Lane lane) : ordinal_(ordinal), lane_(std::move(lane)) {}

  ~CudaStream() override {
    const OnDevice on_device(ordinal_);
    lane_.Wait().IgnoreError();
    pending_.clear();
    spare_.clear();
    lane_ = {};
  }

  absl::Status Submit(absl::Span<const Command> commands) override {
    return Batch([&] {
      HR_RETURN_IF_ERROR(OpenLibraries(commands));
      return Start(commands);
    });
  }

  absl::StatusOr<std::shared_ptr<const Recording>> Record(absl::Span<const Command> commands) override {
    HR_REQUIRE(std::ranges::none_of(commands, GuestOf), "another library's work cannot be recorded");
    HR_ON_DEVICE(ordinal_);
    HR_RETURN_IF_ERROR(OpenLibraries(commands));
    HR_ASSIGN_OR_RETURN(GraphExec graph, lane_.Capture([&] { return Start(commands); }));
    return std::make_shared<const CudaRecording>(ordinal_, std::move(graph));
  }

  absl::Status Replay(const Recording& recording) override {
    cudaGraphExec_t graph = static_cast<const CudaRecording&>(recording).graph.get();
    return Batch([&] { return Check(cudaGraphLaunch(graph, lane_.stream()), "cudaGraphLaunch"); });
  }

  absl::StatusOr<bool> HasFinished(int64_t batch) override {
    if (!IsPending(batch)) return true;
    HR_ON_DEVICE(ordinal_);
    HR_RETURN_IF_ERROR(Retire(batch));
    return !IsPending(batch);
  }

 private:
  struct Pending {
    int64_t batch;
    Event end;
  };

  bool IsPending(int64_t batch) const { return !pending_.empty() && pending_.front().batch <= batch; }

  absl::Status OpenLibraries(absl::Span<const Command> commands) {
    int libraries = 0;
    for (const Command& command : commands) {
      if (command.kind == Command::kLaunch && GuestOf(command) == nullptr) libraries |= RoutineOf(command).libraries;
    }
    return lane_.Open(libraries);
  }

  absl::Status Start(absl::Span<const Command> commands) const {
    for (const Command& command : commands) {
      if (const Guest* guest = GuestOf(command)) {
        guest->work(lane_.stream(), command.args);
      } else if (command.kind == Command::kLaunch) {
        HR_RETURN_IF_ERROR(RoutineOf(command).StartCommand(lane_, command.args));
      } else if (command.bytes > 0) {
        // The addresses tell where each side is, even if that is another device.
        HR_CUDA(cudaMemcpyAsync(command.args[1], command.args[0], command.bytes, cudaMemcpyDefault, lane_.stream()));
      }
    }
    return absl::OkStatus();
  }

  // After a failure nothing is left under way, since the caller may then free what the commands use.
  absl::Status Batch(absl::FunctionRef<absl::Status()> start) {
    ++batches_;
    HR_ON_DEVICE(ordinal_);
    absl::Status status = start();
    if (status.ok()) status = MarkEnd();
    if (!status.ok()) lane_.Wait().IgnoreError();
    return status;
  }

  absl::Status MarkEnd() {
    if (spare_.empty()) HR_RETURN_IF_ERROR(Retire(batches_));
    Event end;
    if (spare_.empty()) {
      HR_CUDA(cudaEventCreateWithFlags(end.out(), cudaEventDisableTiming));
    } else {
      end = std::move(spare_.back());
      spare_.pop_back();
    }
    HR_CUDA(cudaEventRecord(end.get(), lane_.stream()));
    pending_.push_back({batches_, std::move(end)});
    return absl::OkStatus();
  }

  // Takes back the events of those batches, up to this one, that have finished.
  absl::Status Retire(int64_t batch) {
    for (; IsPending(batch); pending_.pop_front()) {
      const cudaError_t state = cudaEventQuery(pending_.front().end.get());
      if (state == cudaErrorNotReady) {
        cudaGetLastError();
        break;
      }
      HR_RETURN_IF_ERROR(Check(state, "Work on the GPU"));
      spare_.push_back(std::move(pending_.front().end));
    }
    return absl::OkStatus();
  }

  const int ordinal_;
  Lane lane_;
  int64_t batches_ = 0;
  std::deque<Pending> pending_;
  std::vector<Event> spare_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Stream>> OpenStream(int ordinal) {
  HR_ON_DEVICE(ordinal);
  Lane lane;
  HR_RETURN_IF_ERROR(lane.Open());
  return std::make_unique<CudaStream>(ordinal, std::move(lane));
}

std::shared_ptr<const Launcher> GuestLauncher(gpu::GuestHost::Work work) {
  return std::make_shared<Guest>(std::move(work));
}

}  // namespace hr::cuda
