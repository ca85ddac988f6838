// A link: one lasting gRPC stream, over which messages go both ways, in order. Both ends ping, so a peer that dies,
// freezes or is cut off closes it within 13 seconds.
#pragma once

#include <grpcpp/generic/callback_generic_service.h>
#include <grpcpp/server_builder.h>

#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <string>

#include "distributed/message.h"
#include "distributed/security.h"

namespace hr::distributed {

// Changes whenever the two ends could misunderstand each other.
inline constexpr int kWireVersion = 1;

// Thread-safe. It keeps itself alive until it has closed.
class Link : public std::enable_shared_from_this<Link> {
 public:
  // These are called on gRPC's threads, one at a time, and must not block. An error closes the link.
  struct Listener {
    std::function<absl::Status(Link&, Message)> on_message;
    std::function<void(const absl::Status&)> on_closed;  // last, and once
  };

  // It keeps trying until it is connected or closed.
  static std::shared_ptr<Link> Dial(const std::string& address, const Security& security, Listener listener);
  // For a service's CreateReactor. Nothing but a greeting is taken until Trust is called.
  static grpc::ServerGenericBidiReactor* Answer(grpc::GenericCallbackServerContext& context, Listener listener);
  static void Configure(grpc::ServerBuilder& builder);

  virtual ~Link() = default;

  // It never blocks. What is sent on a closed link is dropped: an error is about the message itself.
  absl::Status Send(Message message);
  void Trust() { is_trusted_ = true; }
  // The peer learns the reason if it was the one that dialled.
  void Close(const absl::Status& reason);

 protected:
  explicit Link(Listener listener) : listener_(std::move(listener)) {}

  // These are called under the lock.
  virtual void Read(grpc::ByteBuffer& frame) = 0;
  virtual void Write(const grpc::ByteBuffer& frame) = 0;
  virtual void Interrupt() = 0;
  // No more reads or writes will be started.
  virtual void End(const absl::Status& reason) = 0;

  void Open();
  void OnRead(bool ok);
  void OnWritten(bool ok);
  // It may destroy the link.
  void OnEnded(const absl::Status& status);

 private:
  void EndIfIdle();

  Listener listener_;
  std::shared_ptr<Link> self_;
  grpc::ByteBuffer incoming_;
  Assembler assembler_;
  bool is_trusted_ = false;

  std::mutex mutex_;
  std::deque<grpc::ByteBuffer> outgoing_;  // the first is being written
  bool is_closing_ = false;
  bool has_ended_ = false;
  absl::Status reason_;  // OK if the stream broke by itself
};

}  // namespace hr::distributed
