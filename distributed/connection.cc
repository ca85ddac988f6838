#include "distributed/connection.h"

#include "absl/time/clock.h"

namespace hr::distributed {
namespace {

// A peer's own refusal keeps its code. Whatever else ends a link means that the peer is not to be had.
absl::Status Lost(const Task& task, const absl::Status& cause, bool was_welcomed) {
  const bool is_refusal = absl::IsUnauthenticated(cause) || absl::IsFailedPrecondition(cause) ||
                          absl::IsInvalidArgument(cause) || absl::IsResourceExhausted(cause);
  if (absl::IsUnimplemented(cause)) return Invalid(task.Describe(), " is not a task of Headrace: ", cause.message());
  return {is_refusal ? cause.code() : absl::StatusCode::kUnavailable,
          absl::StrCat(was_welcomed ? "Lost " : "Cannot reach ", task.Describe(), ": ", cause.message())};
}

}  // namespace

void Write(const Task& task, wire::Task& proto) {
  proto.set_job(task.job);
  proto.set_index(task.index);
  proto.set_address(task.address);
}

Connection::Connection(const Task& task, const Security& security, const Link::Listener& listener)
    : state_(std::make_shared<State>(task)) {
  const auto on_message = [state = state_, next = listener.on_message](Link& link, Message message) -> absl::Status {
    if (state->welcome) return next(link, std::move(message));  // only this thread sets it
    HR_REQUIRE(message.header.has_welcome(), "it has sent no welcome");
    const Task answered = TaskOf(message.header.welcome().self());
    const std::lock_guard lock(state->mutex);
    HR_REQUIRE(state->task.job.empty() || answered.name() == state->task.name(), answered.name(),
               " is there instead, so the tasks have different clusters");
    state->task = {answered.job, answered.index, state->task.address};
    state->welcome = message.header.welcome();
    state->changed.notify_all();
    return absl::OkStatus();
  };
  const auto on_closed = [state = state_, next = listener.on_closed](const absl::Status& cause) {
    std::unique_lock lock(state->mutex);
    const absl::Status status = state->status = Lost(state->task, cause, state->welcome.has_value());
    state->changed.notify_all();
    lock.unlock();
    if (state->welcome) next(status);
  };
  link_ = Link::Dial(task.address, security, {on_message, on_closed});
  Message hello;
  hello.header.mutable_hello()->set_version(kWireVersion);
  hello.header.mutable_hello()->set_token(security.token());
  Send(std::move(hello)).IgnoreError();
}

Connection::~Connection() { Close(); }

absl::StatusOr<const wire::Welcome*> Connection::Welcome(Stop& stop, absl::Time deadline) const {
  std::unique_lock lock(state_->mutex);
  absl::Status waited = Await(state_->changed, lock, stop,
                              [&] { return state_->welcome || !state_->status.ok() || absl::Now() >= deadline; });
  HR_RETURN_IF_ERROR(state_->status);
  if (const std::optional<wire::Welcome>& welcome = state_->welcome) return &*welcome;
  if (absl::IsCancelled(waited)) return waited;
  return absl::Status(waited.ok() ? absl::StatusCode::kUnavailable : waited.code(),
                      absl::StrCat("Cannot reach ", state_->task.Describe(),
                                   ": it has not answered in time. Has it started, and with the same TLS settings?"));
}

absl::Status Connection::status() const {
  const std::lock_guard lock(state_->mutex);
  return state_->status;
}

void Connection::Close() const { link_->Close(absl::CancelledError("the connection was closed")); }

}  // namespace hr::distributed
