// Stands in for the calls of the CUDA runtime that streams and the tuner make: the linker sends them here. There is one
// stream, whose work is done when it is waited for. It checks our bookkeeping, and says nothing about CUDA's.
#pragma once

#include <functional>
#include <optional>
#include <utility>
#include <vector>

namespace hr::cuda {

// At most one exists at a time.
struct FakeRuntime {
  using Work = std::vector<std::function<void()>>;

  FakeRuntime();
  // Expects that nothing has leaked, and that the caller's context is current again.
  ~FakeRuntime();

  void Enqueue(std::function<void()> work) { (capture ? *capture : queue).push_back(std::move(work)); }
  void Drain();

  Work queue;
  std::optional<Work> capture;
  float milliseconds = 0;  // the clock, which work may advance
  bool out_of_memory = false;
  void* context = this;
  int live = 0;  // blocks, streams, events and graphs
  int events_made = 0;
};

}  // namespace hr::cuda
