// Who may talk to a task. session/server.h lists the environment variables.
#pragma once

#include <grpcpp/security/credentials.h>
#include <grpcpp/security/server_credentials.h>

#include <memory>
#include <string>

#include "core/status.h"

namespace hr::distributed {

class Security {
 public:
  static absl::StatusOr<Security> FromEnvironment();

  // Whether a task may listen beyond loopback.
  bool allows_exposure() const { return is_waived_ || !token_.empty() || !key_.empty(); }
  const std::string& token() const { return token_; }
  // It takes the same time wherever they differ.
  bool Accepts(std::string_view token) const;

  std::shared_ptr<grpc::ChannelCredentials> ForDialling() const;
  std::shared_ptr<grpc::ServerCredentials> ForListening() const;

 private:
  std::string token_;
  std::string key_, certificate_, authority_;  // PEM
  bool is_waived_ = false;
};

}  // namespace hr::distributed
