// Looking at each node as it runs. The executor has no hook for that: a pass puts a node of its own after each of the
// user's, so that loops, devices and tasks need no more code, and other runs pay nothing.
#pragma once

#include <cstdint>

#include "graph/subgraph.h"

namespace hr {

// See RunOptions.
struct Watching {
  bool numerics = false;
  bool values = false;

  explicit operator bool() const { return numerics || values; }
  int number() const { return (numerics ? 1 : 0) + (values ? 2 : 0); }
};

// `sequenced` should then be compiled without any optimisation, so that it runs in this order.
absl::StatusOr<Subgraph> AddWatches(const Subgraph& sequenced, Watching watching);

}  // namespace hr
