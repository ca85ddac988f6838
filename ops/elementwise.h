// Ops that work element by element, but which a pointwise program cannot express.
#pragma once

#include <array>

#include "ops/common.h"
#include "ops/cpu/odometer.h"

namespace hr::ops {

// `fn` gets the run, the place of each of the N inputs' elements, and that of the output's. It stays on one thread.
template <int N, class Function>
Kernel BroadcastingKernel(const NodeContext& c, const Function& fn) {
  cpu::Axes<N> axes;
  for (int axis = 0; axis < c.output().rank(); ++axis) {
    std::array<int64_t, N> strides = {};
    for (int i = 0; i < N; ++i) strides[i] = BroadcastStrides(c.input(i), c.output().rank())[axis];
    axes.Add(c.output()[axis], strides);
  }
  return [fn, axes, count = axes.count()](RunContext& run) {
    cpu::Odometer<N> at(axes, 0);
    for (int64_t i = 0; i < count && (i % 4096 != 4095 || !run.Stopped()); ++i, at.Next()) fn(run, at, i);
    return absl::OkStatus();
  };
}

}  // namespace hr::ops
