// What a session whose target is a task does in place of compiling and running.
#pragma once

#include <memory>
#include <string>

#include "session/remote.h"

namespace hr::distributed {

absl::StatusOr<std::shared_ptr<Cluster>> OpenCluster(const SessionOptions& options);

absl::Status TellToStop(const std::string& target);
absl::Status ResetCluster(const std::string& target, const ResetOptions& options);

}  // namespace hr::distributed
