#include "session/remote.h"

#include "core/machine.h"
#include "graph/plugin.h"

namespace hr {
namespace {

Distributed registered = {};

absl::Status Load() {
  const std::string path = BesideEngine("libheadrace_distributed.so");
  HR_RETURN_IF_ERROR(LoadPlugin(path));
  HR_REQUIRE(registered.open_cluster != nullptr, path, " is not the distributed runtime");
  return absl::OkStatus();
}

}  // namespace

RegisteredDistributed::RegisteredDistributed(const Distributed& functions) noexcept { registered = functions; }

absl::StatusOr<std::shared_ptr<Cluster>> OpenCluster(const SessionOptions& options) {
  if (options.target.empty()) return nullptr;
  HR_RETURN_IF_ERROR(Load());
  return registered.open_cluster(options);
}

absl::StatusOr<ServerOptions> ServerOptionsFromTfConfig(const std::string& json) {
  HR_RETURN_IF_ERROR(Load());
  return registered.read_tf_config(json);
}

absl::StatusOr<std::unique_ptr<Server>> Server::Start(const ServerOptions& options) {
  HR_RETURN_IF_ERROR(Load());
  return registered.start_server(options);
}

absl::Status TellToStop(const std::string& target) {
  HR_RETURN_IF_ERROR(Load());
  return registered.tell_to_stop(target);
}

absl::Status ResetCluster(const std::string& target, const ResetOptions& options) {
  HR_RETURN_IF_ERROR(Load());
  return registered.reset_cluster(target, options);
}

}  // namespace hr
