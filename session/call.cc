#include "session/call.h"

#include <algorithm>
#include <new>

#include "absl/time/clock.h"
#include "core/denormals.h"
#include "graph/observer.h"
#include "session/environment.h"
#include "session/explain.h"
#include "session/feeds.h"
#include "session/inlets.h"
#include "session/recorder.h"
#include "session/running.h"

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

absl::Duration TimeoutOf(const SessionState& session, const RunOptions& options) {
  return options.timeout != absl::InfiniteDuration() ? options.timeout : session.options.timeout;
}

}  // namespace

absl::StatusOr<std::vector<Tensor>> Call::Run(FeedReader feed, const RunOptions& options) {
  if (session_->closed.cancelled()) return SessionClosed();
  const bool observed =
      options.check_numerics || options.watch || options.profile != nullptr || Debugging(Debug::kTimes);
  return observed ? RunObserved(feed, options) : Dispatch(feed, options, nullptr);
}

absl::StatusOr<std::vector<Tensor>> Call::RunObserved(FeedReader feed, const RunOptions& options) {
  Call* call = this;
  if (const Watching watching = {options.check_numerics, options.watch != nullptr}) {
    const std::lock_guard lock(mutex_);
    std::unique_ptr<Call>& watched = watched_[watching.number()];
    if (watched == nullptr) {
      Request request = request_;
      request.watching = watching;
      watched = std::make_unique<Call>(session_, std::move(request));
    }
    call = watched.get();
  }
  Observer observer = {.watch = &options.watch};
  if (options.profile == nullptr && !Debugging(Debug::kTimes)) return call->Dispatch(feed, options, &observer);
  Profile logged;
  Recorder recorder(options.profile != nullptr ? *options.profile : logged);
  observer.recorder = &recorder;
  observer.worked = std::bind_front(&Recorder::Worked, &recorder);
  absl::StatusOr<std::vector<Tensor>> results = call->Dispatch(feed, options, &observer);
  if (logged.runs > 0) Log("headrace: a run took these times:\n" + logged.Table(std::ssize(logged.steps)));
  return results;
}

absl::StatusOr<std::vector<Tensor>> Call::Dispatch(FeedReader feed, const RunOptions& options, Observer* observer) {
  if (!session_->options.target.empty()) return RunOnCluster(feed, options, observer);
  std::call_once(split_, &Call::Split, this);
  if (inlets_ != nullptr) return RunInHalves(feed, options, observer);
  for (int i = 0; i < request_.feeds.size(); ++i) {
    if (DeviceOf(feed(i)) == nullptr) continue;
    HR_ASSIGN_OR_RETURN(Call * variant, FindVariant(feed));
    return variant->RunHere(feed, options, observer);
  }
  return RunHere(feed, options, observer);
}

void Call::Split() {
  if (program_ != nullptr || request_.watching) return;
  auto lock = GraphEditor::LockToRead(*session_->graph);
  std::optional<Halves> halves = SplitAtInlets(request_);
  lock.unlock();
  if (!halves) return;
  const std::lock_guard against_clear(mutex_);
  inlets_ = std::make_unique<Call>(session_, std::move(halves->inlets));
  rest_ = std::make_unique<Call>(session_, std::move(halves->rest));
}

absl::StatusOr<std::vector<Tensor>> Call::RunInHalves(FeedReader feed, const RunOptions& options, Observer* observer) {
  // One deadline holds for both.
  const absl::Duration timeout = TimeoutOf(*session_, options);
  const absl::Time start = absl::Now();
  HR_ASSIGN_OR_RETURN(const std::vector<Tensor> brought, inlets_->Dispatch(feed, options, observer));
  RunOptions later = options;
  later.timeout = std::max(timeout - (absl::Now() - start), absl::Nanoseconds(1));
  const int own = static_cast<int>(request_.feeds.size());
  return rest_->Dispatch([&](int i) -> const Tensor& { return i < own ? feed(i) : brought[i - own]; }, later, observer);
}

Stop Call::StopFor(const RunOptions& options) const {
  return {TimeoutOf(*session_, options), options.cancellation, &session_->closed,
          options.interrupted ? &options.interrupted : nullptr};
}

absl::StatusOr<std::vector<Tensor>> Call::RunOnCluster(FeedReader feed, const RunOptions& options, Observer* observer) {
  HR_RETURN_IF_ERROR(session_->cluster.status());
  HR_RETURN_IF_ERROR(CheckFeeds(*session_->graph, request_.feeds, feed));
  if (request_.watching.values)
    return absl::UnimplementedError("A run on a cluster cannot be stepped through. Use a session without a target.");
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
    HR_ASSIGN_OR_RETURN(program,
                        (*session_->cluster)->Compile(std::move(needed), *session_->graph, request_.watching, stop));
    const std::lock_guard again(mutex_);
    remote_programs_[kind] = program;
  }
  return program->Run(feed, stop, observer != nullptr ? observer->recorder : nullptr);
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

absl::StatusOr<std::vector<Tensor>> Call::RunHere(FeedReader feed, const RunOptions& options, Observer* observer) {
  try {
    std::unique_ptr<Frame> frame;
    if (const std::lock_guard lock(mutex_); !idle_frames_.empty()) {
      frame = std::move(idle_frames_.back());
      idle_frames_.pop_back();
    }
    if (frame == nullptr) frame = std::make_unique<Frame>();
    absl::StatusOr<std::vector<Tensor>> results = RunInFrame(*frame, feed, options, observer);
    const std::lock_guard lock(mutex_);
    if (!session_->closed.cancelled()) idle_frames_.push_back(std::move(frame));
    return results;
  } catch (const std::bad_alloc&) {  // tensors report this themselves, but strings and tables throw
    return absl::ResourceExhaustedError("The run ran out of memory");
  }
}

absl::StatusOr<std::vector<Tensor>> Call::RunInFrame(Frame& frame, FeedReader feed, const RunOptions& options,
                                                     Observer* observer) {
  Stop stop = StopFor(options);
  const Running running(session_);
  [[maybe_unused]] const FlushDenormals flush;
  if (frame.plan() == nullptr || !frame.plan()->Suits(feed)) {
    HR_ASSIGN_OR_RETURN(std::shared_ptr<const Plan> plan, FindPlan(feed, stop));
    HR_RETURN_IF_ERROR(plan->CheckMemory());
    frame.Adopt(std::move(plan));
  }
  absl::StatusOr<Arena> arena = session_->arenas.Take(frame.plan()->arena_bytes);
  if (!arena.ok()) return frame.plan()->BlameLargest(arena.status());
  DeviceWork devices;
  absl::StatusOr<std::vector<Tensor>> results = frame.Run(feed, arena->data(), stop, devices, observer);
  session_->arenas.Return(*std::move(arena));
  // A GPU reads its feeds where they lie, so it must be done with them before their owner gets them back.
  Stop never;
  HR_RETURN_IF_ERROR(devices.Finish(results.status(), request_.feed_queues.empty() ? stop : never));
  return results;
}

absl::StatusOr<std::shared_ptr<const Plan>> Call::FindPlan(FeedReader feed, Stop& stop) {
  if (std::shared_ptr<const Plan> plan = plans_.Find(feed)) return plan;
  HR_RETURN_IF_ERROR(CheckFeeds(*session_->graph, request_.feeds, feed));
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
  const Services services = session_->ServicesFor(*program);
  std::shared_ptr<const Plan> plan = Timed("plan", [&] { return MakePlan(std::move(program), feed, services); });
  if (Debugging(Debug::kPlans)) Log(plan->ToString());
  plans_.Add(plan);
  session_->constants.Sweep();
  return plan;
}

absl::StatusOr<std::string> Call::Explain(FeedReader feed) {
  const Graph& graph = *session_->graph;
  HR_RETURN_IF_ERROR(CheckFeeds(graph, request_.feeds, feed));
  HR_ASSIGN_OR_RETURN(const std::shared_ptr<Cluster> cluster, session_->cluster);
  Stop stop = StopFor({});
  if (cluster != nullptr) {
    HR_ASSIGN_OR_RETURN(Subgraph needed, PruneFor(request_, feed, graph));
    HR_ASSIGN_OR_RETURN(const auto program, cluster->Compile(std::move(needed), graph, {}, stop));
    HR_ASSIGN_OR_RETURN(const std::string parts, program->Explain(feed, stop));
    return ExplainPruning(request_, graph) + parts;
  }
  HR_ASSIGN_OR_RETURN(const Passes passes, session_->passes);
  HR_RETURN_IF_ERROR(session_->devices.Open());
  [[maybe_unused]] const FlushDenormals flush;
  Notes notes;
  HR_ASSIGN_OR_RETURN(
      const std::shared_ptr<const Program> program,
      Compile(request_, feed,
              {graph, session_->options, session_->devices, passes, session_->constants, stop, &notes}));
  std::call_once(split_, &Call::Split, this);
  const char* halves = inlets_ == nullptr
                           ? ""
                           : "Iterators: they run first, and the rest is then planned for the shapes that "
                             "they gave. Feed their results to see that plan.\n";
  return ExplainPruning(request_, graph) + halves +
         ExplainPlan(*MakePlan(program, feed, session_->ServicesFor(*program)), notes);
}

void Call::Clear() {
  plans_.Clear();
  const std::lock_guard lock(mutex_);
  idle_frames_.clear();
  remote_programs_.clear();
  for (Call* half : {inlets_.get(), rest_.get()}) {
    if (half != nullptr) half->Clear();
  }
  for (const auto& [queues, variant] : variants_) variant->Clear();
  for (const auto& [number, watched] : watched_) watched->Clear();
}

}  // namespace hr
