#include "distributed/worker.h"

#include <atomic>
#include <random>

#include "absl/time/clock.h"
#include "core/denormals.h"
#include "distributed/part_proto.h"
#include "distributed/profile_proto.h"
#include "graph/containers.h"
#include "session/explain.h"
#include "session/feeds.h"
#include "session/running.h"

namespace hr::distributed {
namespace {

// Strings are copied to be sent, and a task's own threads have nobody to catch what that throws.
absl::Status Send(Link& link, Message message) try {
  return link.Send(std::move(message));
} catch (const std::bad_alloc&) {
  return absl::ResourceExhaustedError("There is too little memory to send the results");
}

void Reply(Link& link, uint64_t step, absl::StatusOr<std::vector<Tensor>> results) {
  Message reply;
  reply.header.set_step(step);
  reply.header.mutable_done()->set_code(results.status().raw_code());
  reply.header.mutable_done()->set_message(results.status().message().substr(0, 100'000));
  if (results.ok()) reply.tensors = *std::move(results);
  if (const absl::Status sent = Send(link, std::move(reply)); !sent.ok()) Reply(link, step, sent);
}

absl::StatusOr<std::vector<Tensor>> Nothing(const absl::Status& status) {
  HR_RETURN_IF_ERROR(status);
  return std::vector<Tensor>();
}

uint64_t NewIncarnation() {
  std::random_device entropy;
  return std::uniform_int_distribution<uint64_t>(1)(entropy);
}

absl::Status WasReset() { return absl::AbortedError("The task has been reset. Make a new session."); }

}  // namespace

struct Worker::Registered {
  Origins origins;
  std::unique_ptr<Call> call;
  std::map<int, Task> peers;
  std::shared_ptr<Resources> own;  // its guest's
  // For a part that is only explained.
  std::shared_ptr<const Program> program;
  Notes notes;
};

// Whoever is at the other end of a link. The worker's lock guards it.
struct Worker::Guest {
  bool is_welcome = false;
  bool has_gone = false;
  std::atomic<bool> was_reset = false;
  std::map<int64_t, std::shared_ptr<Registered>> parts;
  std::set<uint64_t> steps;
  const std::shared_ptr<Resources> own = std::make_shared<Resources>();  // what no other sees, such as its iterators
};

Worker::Worker(const SessionOptions& options, Security security)
    : security_(std::move(security)), state_(std::make_shared<SessionState>(no_graph_, options)) {}

absl::Status Worker::Open(absl::FunctionRef<absl::Status()> listen, const Task& self,
                          const std::vector<Task>& cluster) {
  HR_RETURN_IF_ERROR(state_->passes.status());
  HR_RETURN_IF_ERROR(state_->devices.Open());
  const std::lock_guard lock(mutex_);
  HR_RETURN_IF_ERROR(listen());
  Write(self, *welcome_.mutable_self());
  welcome_.set_incarnation(NewIncarnation());
  for (const Task& task : cluster) Write(task, *welcome_.add_cluster());
  for (const DeviceInfo& info : state_->devices.List()) {
    wire::Welcome::Device& device = *welcome_.add_devices();
    device.set_name(
        absl::StrCat("/job:", self.job, "/replica:0/task:", self.index, info.name.substr(info.name.rfind('/'))));
    device.set_type(info.type);
    device.set_description(info.description);
    device.set_memory_bytes(info.memory_bytes);
    device.set_compute_capability(info.compute_capability);
    device.set_is_virtual(info.is_virtual);
  }
  return absl::OkStatus();
}

Link::Listener Worker::NewListener() {
  const auto guest = std::make_shared<Guest>();
  return {[self = shared_from_this(), guest](Link& link, Message message) {
            return self->Handle(guest, link, std::move(message));
          },
          [self = shared_from_this(), guest](const absl::Status&) { self->Dismiss(*guest); }};
}

absl::Status Worker::Handle(const std::shared_ptr<Guest>& guest, Link& link, Message message) {
  const wire::Header& header = message.header;
  if (!guest->is_welcome) return Greet(guest, link, header);  // only this thread sets it
  switch (header.kind_case()) {
    case wire::Header::kData:
      HR_REQUIRE(message.tensors.size() == 1, "A message is malformed: it must hold one tensor");
      steps_.Deliver(header.step(), header.data().key(), std::move(message.tensors[0]));
      return absl::OkStatus();
    case wire::Header::kRun:
      return BeginRun(guest, link, std::move(message));
    case wire::Header::kRegisterPart:
      return threads_.Start([this, guest, client = link.shared_from_this(), message = std::move(message)] {
        Reply(*client, message.header.step(), Nothing(Register(*guest, message)));
      });
    case wire::Header::kAbort:
      steps_.Abort(header.step());
      return absl::OkStatus();
    case wire::Header::kForget: {
      std::unique_lock lock(mutex_);
      const auto forgotten = guest->parts.extract(header.forget().part());
      lock.unlock();
      return absl::OkStatus();
    }
    case wire::Header::kExit:
      Exit();
      Reply(link, header.step(), std::vector<Tensor>());
      return absl::OkStatus();
    case wire::Header::kReset:
      return threads_.Start([this, client = link.shared_from_this(), header] {
        Reset(header.reset());
        Reply(*client, header.step(), std::vector<Tensor>());
      });
    default:
      return Invalid("A message is malformed: it is of no kind that a task takes");
  }
}

absl::Status Worker::Greet(const std::shared_ptr<Guest>& guest, Link& link, const wire::Header& header) {
  HR_REQUIRE(header.has_hello(), "A message is malformed: the first must be a greeting");
  if (!security_.Accepts(header.hello().token()))
    return absl::UnauthenticatedError("HEADRACE_CLUSTER_TOKEN is not the one that the task has");
  if (header.hello().version() != kWireVersion) {
    return absl::FailedPreconditionError(absl::StrCat("The task speaks version ", kWireVersion,
                                                      " of the protocol, and not ", header.hello().version(),
                                                      ". Use one release of Headrace throughout."));
  }
  Message reply;
  std::unique_lock lock(mutex_);
  *reply.header.mutable_welcome() = welcome_;
  guest->is_welcome = true;
  guests_[guest.get()] = link.weak_from_this();
  lock.unlock();
  link.Trust();
  return link.Send(std::move(reply));
}

absl::Status Worker::Register(Guest& guest, const Message& message) try {
  const wire::Register& request = message.header.register_part();
  HR_REQUIRE(message.tensors.size() == 1 && message.tensors[0].dtype() == kUint8,
             "A message is malformed: it must hold a part");
  const Tensor& bytes = message.tensors[0];
  const auto part = std::make_shared<Registered>();
  HR_ASSIGN_OR_RETURN(
      Subgraph graph,
      ParsePart({static_cast<const char*>(bytes.raw()), static_cast<size_t>(bytes.num_bytes())}, part->origins));
  SessionOptions options = state_->options;
  options.allow_soft_placement |= request.allow_soft_placement();
  options.log_device_placement |= request.log_device_placement();
  hr::Stop stop(absl::InfiniteDuration(), nullptr, &state_->closed, nullptr);
  [[maybe_unused]] const FlushDenormals flush;
  const Compilation compilation = {no_graph_,
                                   options,
                                   state_->devices,
                                   *state_->passes,
                                   state_->constants,
                                   stop,
                                   request.explain() ? &part->notes : nullptr};
  HR_ASSIGN_OR_RETURN(std::shared_ptr<const Program> program,
                      CompileSequenced(std::move(graph), compilation, {.numerics = request.check_numerics()}));
  if (request.explain()) part->program = program;
  part->call = std::make_unique<Call>(state_, std::move(program));
  part->own = guest.own;
  for (const auto& [number, peer] : request.peers()) part->peers[number] = TaskOf(peer);
  const std::lock_guard lock(mutex_);
  if (!guest.has_gone) guest.parts.emplace(request.part(), part);
  return absl::OkStatus();
} catch (const std::bad_alloc&) {
  return absl::ResourceExhaustedError("There is too little memory for the task's part of the graph");
}

absl::Status Worker::BeginRun(const std::shared_ptr<Guest>& guest, Link& link, Message message) {
  const uint64_t id = message.header.step();
  std::unique_lock lock(mutex_);
  if (guest->was_reset) {
    lock.unlock();
    Reply(link, id, WasReset());
    return absl::OkStatus();
  }
  const auto found = guest->parts.find(message.header.run().part());
  HR_REQUIRE(found != guest->parts.end(), "A message is malformed: it names a part that is not registered");
  HR_REQUIRE(message.tensors.size() == found->second->call->request().feeds.size(),
             "A message is malformed: it has the wrong number of feeds");
  std::shared_ptr<Step> step = steps_.Begin(id);
  HR_REQUIRE(step != nullptr, "A message is malformed: it names a step that is under way");
  guest->steps.insert(id);
  auto job = [this, id, guest, part = found->second, step = std::move(step), client = link.shared_from_this(),
              message = std::move(message)] {
    absl::StatusOr<std::vector<Tensor>> results = Run(*part, *step, message);
    const bool has_failed = !results.ok();
    if (has_failed && guest->was_reset) results = WasReset();
    Reply(*client, id, std::move(results));
    steps_.End(id, has_failed);
    const std::lock_guard again(mutex_);
    guest->steps.erase(id);
  };
  lock.unlock();
  const absl::Status started = threads_.Start(std::move(job));
  if (!started.ok()) steps_.End(id, /*has_failed=*/true);
  return started;
}

absl::StatusOr<std::vector<Tensor>> Worker::Run(Registered& part, Step& step, const Message& message) try {
  const auto feed = [&](int i) -> const Tensor& { return message.tensors[i]; };
  if (part.program != nullptr) {
    HR_RETURN_IF_ERROR(CheckFeeds(no_graph_, part.program->graph.feeds, feed));
    const auto plan = MakePlan(part.program, feed, state_->ServicesFor(*part.program));
    return std::vector{Tensor::Scalar(ExplainPlan(*plan, part.notes))};
  }
  // With its peers at hand from the start, a send never has to wait.
  RunningStep::Peers peers;
  hr::Stop stop(absl::InfiniteDuration(), &step.cancellation(), &state_->closed, nullptr);
  const absl::Time deadline = absl::Now() + kPatience;
  for (const auto& [number, peer] : part.peers) {
    HR_ASSIGN_OR_RETURN(peers[number], Reach(peer, stop, deadline));
  }
  const RunningStep running(message.header.step(), step, peers);
  const Running for_guest(state_, &part.own);
  Profile profile;
  const bool timed = message.header.run().profile();
  absl::StatusOr<std::vector<Tensor>> results =
      part.call->Run(feed, {.cancellation = &step.cancellation(), .profile = timed ? &profile : nullptr});
  if (results.ok() && timed) results->push_back(Tensor::Scalar(SerializeProfile(profile)));
  if (!results.ok() && state_->closed.cancelled()) return absl::UnavailableError("The task is stopping");
  return results;
} catch (const std::bad_alloc&) {
  return absl::ResourceExhaustedError("There is too little memory for the task's part of the step");
}

absl::StatusOr<std::shared_ptr<Connection>> Worker::Reach(const Task& peer, hr::Stop& stop, absl::Time deadline) {
  std::unique_lock lock(mutex_);
  std::shared_ptr<Connection>& known = peers_[peer.Describe()];
  if (known == nullptr || !known->status().ok()) {
    const auto on_message = [](Link&, const Message& message) {
      return message.header.has_lost() ? absl::OkStatus() : Invalid("it has sent a message that was not asked for");
    };
    const auto on_closed = [weak = weak_from_this(), peer](const absl::Status& status) {
      if (const std::shared_ptr<Worker> self = weak.lock()) self->ReportLoss(peer, status);
    };
    known = std::make_shared<Connection>(peer, security_, Link::Listener{on_message, on_closed});
  }
  std::shared_ptr<Connection> connection = known;
  lock.unlock();
  HR_RETURN_IF_ERROR(connection->Welcome(stop, deadline).status());
  return connection;
}

// A step that sent something may have ended here already, and only its client can stop the peer from waiting for ever.
void Worker::ReportLoss(const Task& peer, const absl::Status& status) {
  Message notice;
  Write(peer, *notice.header.mutable_lost()->mutable_peer());
  notice.header.mutable_lost()->set_message(status.message());
  std::vector<std::shared_ptr<Link>> clients;
  std::unique_lock lock(mutex_);
  for (const auto& [guest, link] : guests_) {
    if (!guest->parts.empty()) clients.push_back(link.lock());
  }
  lock.unlock();
  for (const std::shared_ptr<Link>& client : clients) {
    if (client != nullptr) client->Send(notice).IgnoreError();
  }
}

void Worker::Dismiss(Guest& guest) {
  std::unique_lock lock(mutex_);
  guest.has_gone = true;
  guests_.erase(&guest);
  for (const uint64_t id : guest.steps) steps_.Abort(id);
  auto parts = std::exchange(guest.parts, {});
  lock.unlock();
  parts.clear();
  guest.own->Clear();
  state_->constants.Sweep();
  state_->arenas.Clear();
}

// What is registered holds on to its variables, so that goes too.
void Worker::Reset(const wire::Reset& request) {
  std::vector<decltype(Guest::parts)> parts;
  std::unique_lock lock(mutex_);
  welcome_.set_incarnation(NewIncarnation());
  for (const auto& [guest, link] : guests_) {
    guest->was_reset = true;
    for (const uint64_t id : guest->steps) steps_.Abort(id);
    parts.push_back(std::exchange(guest->parts, {}));
  }
  if (request.containers().empty()) state_->resources.Clear();
  for (const std::string& name : request.containers()) FindContainer(state_->resources, name)->Clear();
  lock.unlock();
  parts.clear();
  state_->constants.Sweep();
}

void Worker::Exit() {
  const std::lock_guard lock(mutex_);
  should_exit_ = true;
  changed_.notify_all();
}

bool Worker::AwaitExit(absl::Duration timeout) {
  const absl::Time deadline = absl::Now() + timeout;
  std::unique_lock lock(mutex_);
  while (!should_exit_ && absl::Now() < deadline)
    changed_.wait_for(lock, absl::ToChronoNanoseconds(std::min(deadline - absl::Now(), absl::Hours(1))));
  return should_exit_;
}

void Worker::Stop() {
  Exit();
  state_->closed.Cancel();
  steps_.AbortAll();
  threads_.Join();
  std::unique_lock lock(mutex_);
  auto peers = std::exchange(peers_, {});
  lock.unlock();
  peers.clear();
  state_->Close();
}

}  // namespace hr::distributed
