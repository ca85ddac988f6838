#include "distributed/link.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub_callback.h>

#include <new>

namespace hr::distributed {
namespace {

constexpr const char* kMethod = "/headrace.Task/Link";

constexpr std::pair<const char*, int> kArguments[] = {
    {GRPC_ARG_KEEPALIVE_TIME_MS, 4000},   {GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 9000},
    {"grpc.http2.ping_timeout_ms", 9000}, {GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0},
    {GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0}, {GRPC_ARG_MAX_RECEIVE_MESSAGE_LENGTH, 2 * kFrameBytes + 1024},
};

class DialledLink final : public Link, public grpc::ClientBidiReactor<grpc::ByteBuffer, grpc::ByteBuffer> {
 public:
  DialledLink(Listener listener, std::shared_ptr<grpc::Channel> channel)
      : Link(std::move(listener)), stub_(std::move(channel)) {}

  void Start() {
    context_.set_wait_for_ready(true);
    stub_.PrepareBidiStreamingCall(&context_, kMethod, {}, this);
    AddHold();
    Trust();
    Open();
    StartCall();
  }

 private:
  void Read(grpc::ByteBuffer& frame) override { StartRead(&frame); }
  void Write(const grpc::ByteBuffer& frame) override { StartWrite(&frame); }
  void Interrupt() override { context_.TryCancel(); }
  void End(const absl::Status&) override { RemoveHold(); }

  void OnReadDone(bool ok) override { OnRead(ok); }
  void OnWriteDone(bool ok) override { OnWritten(ok); }
  void OnDone(const grpc::Status& status) override {
    OnEnded({static_cast<absl::StatusCode>(status.error_code()), status.error_message()});
  }

  grpc::GenericStubCallback stub_;
  grpc::ClientContext context_;
};

class AnsweredLink final : public Link, public grpc::ServerGenericBidiReactor {
 public:
  explicit AnsweredLink(Listener listener) : Link(std::move(listener)) {}
  using Link::Open;

 private:
  void Read(grpc::ByteBuffer& frame) override { StartRead(&frame); }
  void Write(const grpc::ByteBuffer& frame) override { StartWrite(&frame); }
  void Interrupt() override {}
  void End(const absl::Status& reason) override {
    Finish({static_cast<grpc::StatusCode>(reason.code()), std::string(reason.message().substr(0, 2000))});
  }

  void OnReadDone(bool ok) override { OnRead(ok); }
  void OnWriteDone(bool ok) override { OnWritten(ok); }
  void OnDone() override { OnEnded(absl::OkStatus()); }
};

}  // namespace

std::shared_ptr<Link> Link::Dial(const std::string& address, const Security& security, Listener listener) {
  grpc::ChannelArguments arguments;
  for (const auto& [name, value] : kArguments) arguments.SetInt(name, value);
  // A task that has just started is found at once, and not after another channel's back-off.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 300);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  const auto link = std::make_shared<DialledLink>(
      std::move(listener), grpc::CreateCustomChannel("dns:///" + address, security.ForDialling(), arguments));
  link->Start();
  return link;
}

grpc::ServerGenericBidiReactor* Link::Answer(grpc::GenericCallbackServerContext& context, Listener listener) {
  const auto link = std::make_shared<AnsweredLink>(std::move(listener));
  link->Open();
  if (context.method() != kMethod)
    link->Close(absl::UnimplementedError("This is a task of Headrace, which only Headrace's sessions can use"));
  return link.get();
}

void Link::Configure(grpc::ServerBuilder& builder) {
  for (const auto& [name, value] : kArguments) builder.AddChannelArgument(name, value);
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
}

void Link::Open() {
  self_ = shared_from_this();
  const std::lock_guard lock(mutex_);
  Read(incoming_);
}

absl::Status Link::Send(Message message) {
  HR_ASSIGN_OR_RETURN(std::vector<grpc::ByteBuffer> frames, ToFrames(std::move(message)));
  const std::lock_guard lock(mutex_);
  if (is_closing_) return absl::OkStatus();
  const bool is_idle = outgoing_.empty();
  for (grpc::ByteBuffer& frame : frames) outgoing_.emplace_back().Swap(&frame);
  if (is_idle) Write(outgoing_.front());
  return absl::OkStatus();
}

void Link::Close(const absl::Status& reason) {
  const std::shared_ptr<Link> alive = shared_from_this();
  const std::lock_guard lock(mutex_);
  if (std::exchange(is_closing_, true)) return;
  reason_ = reason;
  if (!reason.ok()) Interrupt();
  EndIfIdle();
}

void Link::EndIfIdle() {
  if (is_closing_ && outgoing_.empty() && !std::exchange(has_ended_, true)) End(reason_);
}

void Link::OnRead(bool ok) {
  if (!ok) return Close(absl::OkStatus());
  absl::Status status;
  try {
    absl::StatusOr<std::optional<Message>> message = assembler_.Add(incoming_, is_trusted_);
    incoming_.Clear();
    status = message.status();
    if (std::optional<Message> whole = std::move(message).value_or(std::nullopt))
      status = listener_.on_message(*this, std::move(*whole));
  } catch (const std::bad_alloc&) {
    status = absl::ResourceExhaustedError("There is too little memory for a message");
  }
  if (!status.ok()) return Close(status);
  const std::lock_guard lock(mutex_);
  if (!is_closing_) Read(incoming_);
}

void Link::OnWritten(bool ok) {
  const std::lock_guard lock(mutex_);
  is_closing_ |= !ok;
  is_closing_ ? outgoing_.clear() : outgoing_.pop_front();
  outgoing_.empty() ? EndIfIdle() : Write(outgoing_.front());
}

void Link::OnEnded(const absl::Status& status) {
  const std::shared_ptr<Link> last = std::move(self_);
  std::unique_lock lock(mutex_);
  const absl::Status why = !reason_.ok() ? reason_ : !status.ok() ? status : absl::UnavailableError("it has hung up");
  lock.unlock();
  std::exchange(listener_, {}).on_closed(why);
}

}  // namespace hr::distributed
