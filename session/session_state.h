// What the calls of a session share.
#pragma once

#include <memory>

#include "graph/constant_cache.h"
#include "session/arena.h"
#include "session/program.h"
#include "session/remote.h"
#include "session/session.h"

namespace hr {

struct SessionState {
  SessionState(const Graph& graph, const SessionOptions& options);
  // Cancels the runs under way, and frees what the calls share.
  void Close();
  // What it lends to the kernels of a program.
  Services ServicesFor(const Program& program);

  const Graph* graph;
  SessionOptions options;
  DeviceSet devices;
  absl::StatusOr<Passes> passes;
  Cancellation closed;
  ConstantCache constants;
  Resources resources;
  ArenaPool arenas;
  absl::StatusOr<std::shared_ptr<Cluster>> cluster;  // null if it runs in this process
};

inline absl::Status SessionClosed() { return absl::FailedPreconditionError("The session is closed"); }

}  // namespace hr
