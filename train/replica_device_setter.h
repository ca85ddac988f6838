#pragma once

#include <memory>
#include <string>

#include "session/server.h"

namespace hr {

// While it lives, the variables that this thread makes in the graph go to the parameter servers in turn, and its other
// nodes to `worker_device`. An optimizer's slots follow their variables. A job or a task that a Scope inside it names
// is kept. If the cluster has no such job, it does nothing. It nests as a Scope does.
class ReplicaDeviceSetter {
 public:
  ReplicaDeviceSetter(Graph& graph, const ClusterSpec& cluster, std::string worker_device = "/job:worker",
                      const std::string& ps_job = "ps");
  ReplicaDeviceSetter(const ReplicaDeviceSetter&) = delete;
  ReplicaDeviceSetter& operator=(const ReplicaDeviceSetter&) = delete;
  ~ReplicaDeviceSetter();

 private:
  class Placer;

  std::unique_ptr<Placer> placer_;
};

}  // namespace hr
