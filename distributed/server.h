// A task's listening end, and the description of its cluster.
#pragma once

#include <memory>
#include <string>

#include "session/server.h"

namespace hr::distributed {

absl::StatusOr<std::unique_ptr<Server>> StartServer(const ServerOptions& options);

absl::StatusOr<ServerOptions> ReadTfConfig(const std::string& json);

}  // namespace hr::distributed
