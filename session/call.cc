#include "session/call.h"

#include <algorithm>
#include <new>

#include "absl/time/clock.h"
#include "core/denormals.h"
#include "core/machine.h"
#include "core/thread_pool.h"
#include "session/environment.h"

namespace hr {
namespace {

// Runs `build`, and with HEADRACE_DEBUG says how long it took.
template <class Build>
auto Timed(std::string_view what, Build build) {
  const absl::Time start = absl::Now();
  auto result = build();
  if (Debugging(Debug::kCompilations)) {
    Log(absl::StrCat("headrace: made a ", what, " in ", absl::FormatDuration(absl::Now() - start)));
  }
  return result;
}

}  // namespace

SessionState::SessionState(const Graph& graph, const SessionOptions& given)
    : graph(&graph),
      options(given),
      devices(given),
      passes(given.optimize ? PassesFromEnvironment() : Passes()),
      cluster(OpenCluster(given)) {
  options.threads = std::min(given.threads > 0 ? given.threads : UsableCores(), kMaxThreads);
  if (!given.confine_to.empty()) resources.files = FileAccess(given.confine_to);
}

void SessionState::Close() {
  closed.Cancel();
  arenas.Clear();
  resources.Clear();
  constants.Sweep();
  devices.Close();
  if (cluster.ok() && *cluster != nullptr) (*cluster)->Close();
}

absl::StatusOr<std::vector<Tensor>> Call::Run(FeedReader feed, const RunOptions& options) {
  if (session_->closed.cancelled()) return SessionClosed();
  if (!session_->options.target.empty()) return RunOnCluster(feed, options);
  for (int i = 0; i < request_.feeds.size(); ++i) {
    if (DeviceOf(feed(i)) == nullptr) continue;
    HR_ASSIGN_OR_RETURN(Call * variant, FindVariant(feed));
    return variant->RunHere(feed, options);
  }
  return RunHere(feed, options);
}

Stop Call::StopFor(const RunOptions& options) const {
  return {options.timeout != absl::InfiniteDuration() ? options.timeout : session_->options.timeout,
          options.cancellation, &session_->closed, options.interrupted ? &options.interrupted : nullptr};
}

absl::StatusOr<std::vector<Tensor>> Call::RunOnCluster(FeedReader feed, const RunOptions& options) {
  HR_RETURN_IF_ERROR(session_->cluster.status());
  HR_RETURN_IF_ERROR(CheckFeeds(feed));
  Ints kind;
  for (int i = 0; i < request_.feeds.size(); ++i) {
    HR_REQUIRE(DeviceOf(feed(i)) == nullptr, "Cannot feed '", request_.feeds[i].name(), "' to a cluster from a GPU");
    kind.insert(kind.end(), {feed(i).dtype(), feed(i).shape().rank()});
  }
  Stop stop = StopFor(options);
  std::unique_lock lock(mutex_);
  std::shared_ptr<RemoteProgram> program = remote_programs_[kind];
  lock.unlock();
  if (program == nullptr) {
    HR_ASSIGN_OR_RETURN(Subgraph needed, PruneFor(request_, feed, *session_->graph));
    HR_ASSIGN_OR_RETURN(program, (*session_->cluster)->Compile(std::move(needed), *session_->graph, stop));
    const std::lock_guard again(mutex_);
    remote_programs_[kind] = program;
  }
  return program->Run(feed, stop);
}

absl::StatusOr<Call*> Call::FindVariant(FeedReader feed) {
  HR_RETURN_IF_ERROR(session_->devices.Open());
  std::vector<Queue*> queues(request_.feeds.size());
  for (int i = 0; i < queues.size(); ++i) {
    const Device* device = DeviceOf(feed(i));
    for (const auto& queue : session_->devices.gpus()) {
      if (&queue->device() == device) queues[i] = queue.get();
    }
    HR_REQUIRE(device == nullptr || queues[i] != nullptr, "Cannot feed '", request_.feeds[i].name(),
               "': the value is on a GPU that this session does not use");
  }
  const std::lock_guard lock(mutex_);
  std::unique_ptr<Call>& variant = variants_[queues];
  if (variant == nullptr) {
    Request request = request_;
    request.feed_queues = std::move(queues);
    variant = std::make_unique<Call>(session_, std::move(request));
  }
  return variant.get();
}

absl::StatusOr<std::vector<Tensor>> Call::RunHere(FeedReader feed, const RunOptions& options) {
  try {
    std::unique_ptr<Frame> frame;
    if (const std::lock_guard lock(mutex_); !idle_frames_.empty()) {
      frame = std::move(idle_frames_.back());
      idle_frames_.pop_back();
    }
    if (frame == nullptr) frame = std::make_unique<Frame>();
    absl::StatusOr<std::vector<Tensor>> results = RunInFrame(*frame, feed, options);
    const std::lock_guard lock(mutex_);
    if (!session_->closed.cancelled()) idle_frames_.push_back(std::move(frame));
    return results;
  } catch (const std::bad_alloc&) {  // tensors report this themselves, but strings and tables throw
    return absl::ResourceExhaustedError("The run ran out of memory");
  }
}

absl::StatusOr<std::vector<Tensor>> Call::RunInFrame(Frame& frame, FeedReader feed, const RunOptions& options) {
  Stop stop = StopFor(options);
  [[maybe_unused]] const FlushDenormals flush;
  if (frame.plan() == nullptr || !frame.plan()->Suits(feed)) {
    HR_ASSIGN_OR_RETURN(std::shared_ptr<const Plan> plan, FindPlan(feed, stop));
    HR_RETURN_IF_ERROR(plan->CheckMemory());
    frame.Adopt(std::move(plan));
  }
  absl::StatusOr<Arena> arena = session_->arenas.Take(frame.plan()->arena_bytes);
  if (!arena.ok()) return frame.plan()->BlameLargest(arena.status());
  DeviceWork devices;
  absl::StatusOr<std::vector<Tensor>> results = frame.Run(feed, arena->data(), stop, devices);
  session_->arenas.Return(*std::move(arena));
  // A GPU reads its feeds where they lie, so it must be done with them before their owner gets them back.
  Stop never;
  HR_RETURN_IF_ERROR(devices.Finish(results.status(), request_.feed_queues.empty() ? stop : never));
  return results;
}

absl::Status Call::CheckFeeds(FeedReader feed) const {
  const auto lock = GraphEditor::LockToRead(*session_->graph);
  for (int i = 0; const Value value : request_.feeds) {
    const Tensor& tensor = feed(i++);
    HR_REQUIRE(tensor, "Cannot feed '", value.name(), "': the Tensor holds nothing");
    HR_REQUIRE(value.dtype() == kUnknownType || value.dtype() == tensor.dtype(), "Cannot feed a value of type ",
               tensor.dtype(), " to '", value.name(), "', which has type ", value.dtype());
    HR_REQUIRE(value.shape().CouldBe(tensor.shape()), "Cannot feed a value of shape ", tensor.shape(), " to '",
               value.name(), "', which has shape ", value.shape());
  }
  return absl::OkStatus();
}

absl::StatusOr<std::shared_ptr<const Plan>> Call::FindPlan(FeedReader feed, Stop& stop) {
  if (std::shared_ptr<const Plan> plan = plans_.Find(feed)) return plan;
  HR_RETURN_IF_ERROR(CheckFeeds(feed));
  HR_ASSIGN_OR_RETURN(const Passes passes, session_->passes);
  HR_RETURN_IF_ERROR(session_->devices.Open());
  std::shared_ptr<const Program> program = program_ != nullptr ? program_ : plans_.FindProgram(feed);
  if (program == nullptr) {
    HR_ASSIGN_OR_RETURN(
        program, Timed("program", [&] {
          return Compile(request_, feed,
                         {*session_->graph, session_->options, session_->devices, passes, session_->constants, stop});
        }));
  }
  const Services services = {session_->options.threads, &session_->constants, &session_->resources,
                             passes.has(Pass::kWinograd)};
  std::shared_ptr<const Plan> plan = Timed("plan", [&] { return MakePlan(std::move(program), feed, services); });
  if (Debugging(Debug::kPlans)) Log(plan->ToString());
  plans_.Add(plan);
  session_->constants.Sweep();
  return plan;
}

void Call::Clear() {
  plans_.Clear();
  const std::lock_guard lock(mutex_);
  idle_frames_.clear();
  remote_programs_.clear();
  for (const auto& [queues, variant] : variants_) variant->Clear();
}

}  // namespace hr
