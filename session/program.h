// A program: the steps that a request needs, in order. It depends on the types and ranks of the feeds, and not on
// their sizes. Immutable.
#pragma once

#include <memory>
#include <vector>

#include "graph/subgraph.h"
#include "session/device_set.h"
#include "session/passes.h"
#include "session/session.h"
#include "session/step.h"
#include "session/watch.h"

namespace hr {

struct Notes;

struct Request {
  Values feeds;
  Values fetches;
  std::vector<const Node*> targets;
  Results results = Results::kOnHost;
  std::vector<Queue*> feed_queues;  // empty if the feeds are all on the host
  Watching watching;
};

// Gives a run's feeds, in the order of its request.
using FeedReader = absl::FunctionRef<const Tensor&(int)>;

// Tensors are known by their slot numbers. The feeds have the first ones.
struct Program {
  Subgraph graph;              // owns the steps' nodes
  std::vector<Value> slots;    // a slot that no step writes is a feed or a constant
  std::vector<Queue*> queues;  // by slot: the GPU that has it, or null
  std::vector<Step> steps;
  std::vector<int> fetches;  // slots
  Passes passes;
  bool has_gpus = false;  // in its session, even if it uses none itself

  int num_feeds() const { return static_cast<int>(graph.feeds.size()); }
  bool Suits(FeedReader feed) const;
};

// What a session lends to the making of a program. The devices are open.
struct Compilation {
  const Graph& graph;
  const SessionOptions& options;
  const DeviceSet& devices;
  Passes passes;
  ConstantCache& constants;
  Stop& stop;
  Notes* notes = nullptr;  // if set, it is filled in
};

absl::StatusOr<std::shared_ptr<const Program>> Compile(const Request& request, FeedReader feed, const Compilation& c);

// The two halves of that, between which a graph can be divided among tasks.
absl::StatusOr<Subgraph> PruneFor(const Request& request, FeedReader feed, const Graph& graph);
absl::StatusOr<std::shared_ptr<const Program>> CompileSequenced(Subgraph graph, const Compilation& c,
                                                                Watching watching = {});

}  // namespace hr
