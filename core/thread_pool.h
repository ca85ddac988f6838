// The process's one fork-join pool. Its threads start on first use, and afresh in a forked child.
#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"

namespace hr {

inline constexpr int kMaxThreads = 256;

// Calls `task(i, worker)` for each i below `count`, on up to `threads` threads, and returns when all calls have.
// `worker` is below `threads`, and no two calls share one at a time. The caller is worker 0, and does everything
// itself if the pool is busy. Once a task returns false, those that have not started may be skipped.
// Tasks must not throw.
void ForkJoin(int64_t count, int threads, absl::FunctionRef<bool(int64_t i, int worker)> task);

}  // namespace hr
