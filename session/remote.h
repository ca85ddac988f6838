// The engine's side of distributed/, which is a plugin since it brings gRPC.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "session/program.h"
#include "session/server.h"

namespace hr {

class Recorder;

// A node with this attr goes on using its input after it has run, so the plan keeps a large one out of the arena.
inline constexpr std::string_view kKeepsInput = "keeps_input";

// A program that has been divided among tasks. Thread-safe.
class RemoteProgram {
 public:
  virtual ~RemoteProgram() = default;
  // The recorder may be null.
  virtual absl::StatusOr<std::vector<Tensor>> Run(FeedReader feed, Stop& stop, Recorder* recorder) = 0;
  // What each task says of its part: see ExplainPlan. It is asked in place of any run, and only once.
  virtual absl::StatusOr<std::string> Explain(FeedReader feed, Stop& stop) = 0;
};

// One session's view of its cluster. It connects when it is first used. Thread-safe.
class Cluster {
 public:
  virtual ~Cluster() = default;
  // `pruned` is part of `whole`, and has not been sequenced.
  virtual absl::StatusOr<std::shared_ptr<RemoteProgram>> Compile(Subgraph pruned, const Graph& whole, Watching watching,
                                                                 Stop& stop) = 0;
  virtual absl::StatusOr<std::vector<DeviceInfo>> ListDevices(Stop& stop) = 0;
  virtual void Close() = 0;
};

struct Distributed {
  absl::StatusOr<std::shared_ptr<Cluster>> (*open_cluster)(const SessionOptions&);
  absl::StatusOr<std::unique_ptr<Server>> (*start_server)(const ServerOptions&);
  absl::StatusOr<ServerOptions> (*read_tf_config)(const std::string&);
  absl::Status (*tell_to_stop)(const std::string&);
  absl::Status (*reset_cluster)(const std::string&, const ResetOptions&);
};

// The plugin holds one of these.
struct RegisteredDistributed {
  explicit RegisteredDistributed(const Distributed& functions) noexcept;
};

// Null if the options have no target.
absl::StatusOr<std::shared_ptr<Cluster>> OpenCluster(const SessionOptions& options);

}  // namespace hr
