// Ops that make one result of each string.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "ops/common.h"

namespace hr::ops {

// Calls `fn(i)` for each i below `count`, until it gives an error or the run is stopped. It may also return nothing.
template <class Function>
absl::Status ForEach(RunContext& run, int64_t count, const Function& fn) {
  for (int64_t i = 0; i < count; ++i) {
    if (i % 256 == 255 && run.Stopped()) return absl::CancelledError("the run was stopped");
    if constexpr (std::is_void_v<decltype(fn(i))>) {
      fn(i);
    } else {
      HR_RETURN_IF_ERROR(fn(i));
    }
  }
  return absl::OkStatus();
}

// `fn(text, result)` gets each string of input 0, and the element of output 0 to set.
template <class Result = std::string, class Function>
absl::Status MapStrings(RunContext& run, int64_t count, const Function& fn) {
  return ForEach(run, count, [&](int64_t i) { return fn(run.input<std::string>(0)[i], run.output<Result>()[i]); });
}

// The kernel that does just that.
template <class Result = std::string, class Function>
absl::StatusOr<Kernel> Mapping(const NodeContext& c, Function fn) {
  return [fn = std::move(fn), count = c.input(0).num_elements()](RunContext& run) {
    return MapStrings<Result>(run, count, fn);
  };
}

// A string for an error message: in quotes, escaped, and cut short.
std::string Quoted(std::string_view text);

// Refuses to build a string or a list whose size, which attrs or inputs have multiplied, is beyond this machine.
absl::Status CheckRoom(Dim bytes);

// Allocates an output as a vector, and moves the items into it.
template <class T>
absl::Status EmitVector(RunContext& run, int output, std::vector<T> items) {
  HR_RETURN_IF_ERROR(run.AllocateOutput(output, kDTypeOf<T>, {std::ssize(items)}));
  std::ranges::move(items, run.output<T>(output));
  return absl::OkStatus();
}

}  // namespace hr::ops
