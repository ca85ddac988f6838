// The gRPC front end: TF Serving's two services, with standard health and reflection.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "serving/service.h"

namespace hr::serving {

// Once it has started, it must last as long as the process.
class GrpcServer {
 public:
  explicit GrpcServer(Service& service);
  ~GrpcServer();

  // Each of the `addresses` is such as "127.0.0.1:8500" or "unix:/run/socket".
  absl::Status Start(const std::vector<std::string>& addresses, const std::optional<pb::SSLConfig>& tls);
  // What the health service says.
  void SetServing(bool is_serving);
  // Stops listening, and tells the clients to go elsewhere. The calls under way go on.
  void Drain();
  bool IsDrained() const;

  struct State;

 private:
  std::unique_ptr<State> state_;
};

}  // namespace hr::serving
