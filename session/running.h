// The session in which a thread is running, for kernels that compile programs or start threads of their own.
#pragma once

#include <memory>
#include <utility>

namespace hr {

class Resources;
struct SessionState;

class Running {
 public:
  // Both must outlive it. A task serves many clients with one session, and `client` holds what is that client's alone.
  explicit Running(const std::shared_ptr<SessionState>& session, const std::shared_ptr<Resources>* client = nullptr)
      : session_(session), client_(client), outer_(std::exchange(Innermost(), this)) {
    if (client == nullptr && outer_ != nullptr && outer_->session_ == session) client_ = outer_->client_;
  }
  Running(const Running&) = delete;
  ~Running() { Innermost() = outer_; }

  // Null outside a run.
  static const Running* Current() { return Innermost(); }

  const std::shared_ptr<SessionState>& session() const { return session_; }
  // Null but on a task.
  std::shared_ptr<Resources> client() const { return client_ != nullptr ? *client_ : nullptr; }

 private:
  static const Running*& Innermost();

  const std::shared_ptr<SessionState>& session_;
  const std::shared_ptr<Resources>* client_;
  const Running* outer_;
};

}  // namespace hr
