// Where runs spend their time: see RunOptions::profile. One profile may collect many runs, but not two at a time.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/time/time.h"

namespace hr {

struct Profile {
  // One kernel call of a plan, with its totals over all the runs and iterations.
  struct Step {
    std::string ops;                 // such as "MatMul+BiasAdd+Relu"; ">" joins those that run tile by tile
    std::vector<std::string> nodes;  // the graph's nodes that it stands for. It is known by the first.
    std::string declared_at;         // of the first node
    std::string device;              // such as "/device:CPU:0" or "/job:ps/task:1/device:GPU:0"
    std::string shapes;              // of its inputs and outputs, when it first ran

    int64_t calls = 0;
    absl::Duration time;  // for a loop or a branch, without that of the steps inside
    int64_t flops = 0;
    int64_t bytes = 0;  // of its inputs and outputs
  };

  // A stretch of time that one thread or GPU spent on a step.
  struct Span {
    int step = 0;    // a place in `steps`
    int thread = 0;  // 0 is the run's own, and the others are those that helped it
    absl::Time start;
    absl::Duration duration;
  };
  // Later spans are left out, though they still count in `steps`.
  static constexpr int64_t kMostSpans = 500'000;

  int64_t runs = 0;
  std::vector<Step> steps;
  std::vector<Span> spans;

  // The costliest steps, with their GFLOP/s and GB/s.
  std::string Table(int rows = 20) const;
  // JSON in the Trace Event format, which Perfetto opens.
  std::string Trace() const;
};

}  // namespace hr
