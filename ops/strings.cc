// The forms of the pointwise ops for strings, which pointwise programs cannot hold.
#include "ops/common.h"
#include "ops/cpu/odometer.h"

namespace hr::ops {
namespace {

// `fn` gets the run, the place of each of the N inputs' elements, and that of the output's.
template <int N, class Fn>
Op Broadcasting(std::string_view name, std::string_view signature, Fn fn) {
  return Op(name, signature).ShapeRule(BroadcastInputs).Cpu([fn](PrepareContext& c) -> absl::StatusOr<Kernel> {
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
  });
}

const std::string& Text(const RunContext& run, const auto& at, int input) {
  return run.input<std::string>(input)[at.offset(input)];
}

const RegisteredOp kStringAdd =
    Broadcasting<2>("_StringAdd", "x: string, y: string -> z: string", [](RunContext& run, const auto& at, int64_t i) {
      run.output<std::string>()[i] = Text(run, at, 0) + Text(run, at, 1);
    });

const RegisteredOp kStringEqual = Broadcasting<2>(
    "_StringEqual", "x: string, y: string -> z: bool",
    [](RunContext& run, const auto& at, int64_t i) { run.output<bool>()[i] = Text(run, at, 0) == Text(run, at, 1); });

const RegisteredOp kStringSelect =
    Broadcasting<3>("_StringSelect", "condition: bool, t: string, e: string -> output: string",
                    [](RunContext& run, const auto& at, int64_t i) {
                      run.output<std::string>()[i] = Text(run, at, run.input<bool>(0)[at.offset(0)] ? 1 : 2);
                    });

}  // namespace
}  // namespace hr::ops
