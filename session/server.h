// The tasks of a cluster. A session whose target is one of them runs its graph on all: see SessionOptions::target.
//
// A task runs whatever graph it is sent. Off loopback, it therefore needs one of these in the environment of every task
// and client: HEADRACE_CLUSTER_TOKEN; or HEADRACE_TLS_KEY, HEADRACE_TLS_CERT and HEADRACE_TLS_CA, which name PEM files.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "session/session.h"

namespace hr {

// By job and task: "host:port".
using ClusterSpec = std::map<std::string, std::map<int, std::string>>;

struct ServerOptions {
  ClusterSpec cluster;
  // Which task this is. Either may be left out if there is only one.
  std::string job;
  int task = -1;
  // Its threads and its devices.
  SessionOptions session;
  // Accept anybody who can reach the port, as HEADRACE_INSECURE=1 does.
  bool insecure = false;
};

// The cluster and the task that the JSON of a TF_CONFIG variable describes.
absl::StatusOr<ServerOptions> ServerOptionsFromTfConfig(const std::string& json);

// One task. It keeps its variables until it stops. Thread-safe.
class Server {
 public:
  // It listens on its own address in the cluster, and on no other. Port 0 takes a free one.
  static absl::StatusOr<std::unique_ptr<Server>> Start(const ServerOptions& options);
  // Stops it.
  virtual ~Server() = default;

  // Such as "grpc://localhost:2222".
  virtual std::string target() const = 0;
  // Waits until it has been told to stop, and says whether it has.
  virtual bool Join(absl::Duration timeout) = 0;
  void Join() { Join(absl::InfiniteDuration()); }
  // Fails the steps under way, stops listening, and frees the variables.
  virtual void Stop() = 0;
};

// Ends the Join of the task at `target`, and so usually its process.
absl::Status TellToStop(const std::string& target);

struct ResetOptions {
  // Those whose variables, tables and queues are dropped. By default all state is.
  std::vector<std::string> containers;
  // Such as "/job:ps": the tasks that are reset. By default all are.
  std::vector<std::string> device_filters;
  absl::Duration timeout = absl::InfiniteDuration();
};

// Resets the tasks of the cluster that `target` is in. The sessions that have used them get kAborted from then on.
absl::Status ResetCluster(const std::string& target, const ResetOptions& options = {});

}  // namespace hr
