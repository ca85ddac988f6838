#include "distributed/client.h"

#include <algorithm>
#include <random>

#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"

namespace hr::distributed {
namespace {

constexpr int kTarget = -1;

uint64_t RandomNumber() {
  std::random_device entropy;
  return std::uniform_int_distribution<uint64_t>()(entropy);
}

}  // namespace

Client::Client(const SessionOptions& options, std::string address, Security security)
    : options_(options), address_(std::move(address)), security_(std::move(security)), next_step_(RandomNumber()) {}

absl::StatusOr<std::shared_ptr<Client>> Client::Open(const SessionOptions& options) {
  std::string_view address = options.target;
  if (!absl::ConsumePrefix(&address, "grpc://"))
    return absl::NotFoundError(absl::StrCat("The target '", options.target, "' is not grpc://HOST:PORT"));
  HR_RETURN_IF_ERROR(ParseAddress(address).status());
  HR_REQUIRE(options.confine_to.empty(), "A graph that is not trusted cannot be run on a cluster");
  HR_ASSIGN_OR_RETURN(Security security, Security::FromEnvironment());
  return std::shared_ptr<Client>(new Client(options, std::string(address), std::move(security)));
}

// A session's own timeout takes the place of ours, and its Stop sees to that.
absl::Time Client::Deadline() const {
  return options_.timeout == absl::InfiniteDuration() ? absl::Now() + kPatience : absl::InfiniteFuture();
}

std::shared_ptr<Connection> Client::Dial(const Task& task, int number) {
  std::shared_ptr<Connection>& known = connections_[number];
  if (known != nullptr && known->status().ok()) return known;
  const auto on_message = [weak = weak_from_this(), number](Link&, Message message) {
    const std::shared_ptr<Client> self = weak.lock();
    return self != nullptr ? self->OnMessage(number, std::move(message)) : absl::OkStatus();
  };
  const auto on_closed = [weak = weak_from_this(), number](const absl::Status& status) {
    if (const std::shared_ptr<Client> self = weak.lock()) self->OnClosed(number, status);
  };
  return known = std::make_shared<Connection>(task, security_, Link::Listener{on_message, on_closed});
}

absl::StatusOr<const Client::Members*> Client::FindMembers(Stop& stop) {
  std::unique_lock lock(mutex_);
  if (is_closed_) return absl::CancelledError("The session was closed");
  if (!members_.tasks.empty()) return &members_;
  const std::shared_ptr<Connection> connection = Dial({.address = address_}, kTarget);
  lock.unlock();
  HR_ASSIGN_OR_RETURN(const wire::Welcome* welcome, connection->Welcome(stop, Deadline()));
  Members members;
  for (const wire::Task& task : welcome->cluster()) members.tasks.push_back(TaskOf(task));
  const auto self = std::ranges::find(members.tasks, TaskOf(welcome->self()).name(), &Task::name);
  HR_REQUIRE(self != members.tasks.end(), "The task at ", address_, " is not in its own cluster");
  members.target = static_cast<int>(self - members.tasks.begin());
  lock.lock();
  if (members_.tasks.empty()) {
    members_ = std::move(members);
    connections_[members_.target] = connections_.extract(kTarget).empty() ? nullptr : connection;
    incarnations_[members_.target] = welcome->incarnation();
  }
  return &members_;
}

absl::Status Client::Connect(std::vector<Request>& requests, Stop& stop) {
  std::unique_lock lock(mutex_);
  if (is_closed_) return absl::CancelledError("The session was closed");
  for (Request& request : requests) {
    Task task = members_.tasks[request.task];
    if (request.task == members_.target) task.address = address_;  // the client may reach it through a tunnel
    request.connection = Dial(task, request.task);
  }
  const absl::Time deadline = Deadline();
  for (const Request& request : requests) {
    lock.unlock();
    HR_ASSIGN_OR_RETURN(const wire::Welcome* welcome, request.connection->Welcome(stop, deadline));
    lock.lock();
    if (incarnations_.try_emplace(request.task, welcome->incarnation()).first->second != welcome->incarnation()) {
      return absl::AbortedError(absl::StrCat(members_.tasks[request.task].Describe(),
                                             " has been restarted, and has lost its variables. Make a new session."));
    }
  }
  return absl::OkStatus();
}

absl::Status Client::Exchange(std::vector<Request>& requests, Stop& stop) {
  Pending pending = {requests, std::vector<bool>(requests.size()), requests.size()};
  std::vector<Message> messages;
  messages.reserve(requests.size());
  for (Request& request : requests) messages.push_back(std::exchange(request.message, {}));
  std::unique_lock lock(mutex_);
  const uint64_t step = next_step_++;
  pending_[step] = &pending;
  lock.unlock();
  for (size_t i = 0; i < requests.size(); ++i) {
    messages[i].header.set_step(step);
    absl::Status sent = requests[i].connection->Send(std::move(messages[i]));
    if (sent.ok()) sent = requests[i].connection->status();  // it may have closed before the step was listed
    if (sent.ok()) continue;
    const std::lock_guard failed(mutex_);
    Settle(pending, i, sent);
  }

  lock.lock();
  absl::Status status =
      Await(pending.changed, lock, stop, [&] { return pending.waiting == 0 || !pending.status.ok(); });
  if (absl::IsDeadlineExceeded(status))
    status = absl::DeadlineExceededError(absl::StrCat(status.message(), ", waiting for ", Awaited(pending)));
  status.Update(pending.status);
  if (pending.waiting > 0) {
    Message abort;
    abort.header.set_step(step);
    abort.header.mutable_abort();
    for (size_t i = 0; i < requests.size(); ++i) {
      if (!pending.is_done[i]) requests[i].connection->Send(abort).IgnoreError();
    }
    // The next step should not meet what is left of this one. A task that does not answer is not waited for.
    pending.changed.wait_for(lock, std::chrono::milliseconds(250), [&] { return pending.waiting == 0; });
  }
  pending_.erase(step);
  return status;
}

void Client::Settle(Pending& pending, size_t place, const absl::Status& status) {
  if (pending.is_done[place]) return;
  pending.is_done[place] = true;
  pending.status.Update(status);
  if (--pending.waiting == 0 || !status.ok()) pending.changed.notify_one();
}

std::string Client::Awaited(const Pending& pending) const {
  std::vector<std::string> names;
  for (size_t i = 0; i < pending.requests.size(); ++i) {
    if (!pending.is_done[i]) names.push_back(members_.tasks[pending.requests[i].task].name());
  }
  return absl::StrJoin(names, ", ");
}

absl::Status Client::OnMessage(int task, Message message) {
  const wire::Header& header = message.header;
  HR_REQUIRE(header.has_done() || header.has_lost(), "it has sent a message that was not asked for");
  const std::lock_guard lock(mutex_);
  if (members_.tasks.empty()) return absl::OkStatus();
  if (task == kTarget) task = members_.target;
  const std::string name = members_.tasks[task].name();
  if (header.has_lost()) {
    const auto is_peer = [&, peer = TaskOf(header.lost().peer()).name()](const Request& request) {
      return members_.tasks[request.task].name() == peer;
    };
    for (const auto& [step, pending] : pending_) {
      if (std::ranges::count(pending->requests, task, &Request::task) == 0 ||
          std::ranges::none_of(pending->requests, is_peer))
        continue;
      pending->status.Update(absl::UnavailableError(absl::StrCat(name, ": ", header.lost().message())));
      pending->changed.notify_one();
    }
    return absl::OkStatus();
  }
  const auto found = pending_.find(header.step());
  if (found == pending_.end()) return absl::OkStatus();  // it was given up
  Pending& pending = *found->second;
  const auto request = std::ranges::find(pending.requests, task, &Request::task);
  HR_REQUIRE(request != pending.requests.end(), "it has answered a step that it has no part in");
  const absl::Status status(static_cast<absl::StatusCode>(header.done().code()), header.done().message());
  request->message = std::move(message);
  Settle(pending, request - pending.requests.begin(), Annotate(status, name));
  return absl::OkStatus();
}

void Client::OnClosed(int task, const absl::Status& status) {
  const std::lock_guard lock(mutex_);
  if (task == kTarget) task = members_.target;
  for (const auto& [step, pending] : pending_) {
    for (size_t i = 0; const Request& request : pending->requests) {
      if (request.task == task && !request.connection->status().ok())
        Settle(*pending, i, is_closed_ ? absl::CancelledError("The session was closed") : status);
      ++i;
    }
  }
}

void Client::Close() {
  const std::lock_guard lock(mutex_);
  is_closed_ = true;
  for (const auto& [task, connection] : std::exchange(connections_, {})) {
    if (connection != nullptr) connection->Close();
  }
}

}  // namespace hr::distributed
