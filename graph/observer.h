// What a run that is being debugged or timed tells of itself. Other runs have no observer.
#pragma once

#include <functional>

#include "absl/time/time.h"
#include "graph/graph.h"

namespace hr {

class Recorder;

struct Observer {
  // Told of each watched node: see session/watch.h. May be null.
  const std::function<absl::Status(const Node&, absl::Span<const Tensor>)>* watch = nullptr;
  // Times the steps: see session/recorder.h. May be null.
  Recorder* recorder = nullptr;
  // If set, each thread calls it after each share of a parallel loop. The calling thread is worker 0.
  std::function<void(int worker, absl::Time start, absl::Time end)> worked;
};

}  // namespace hr
