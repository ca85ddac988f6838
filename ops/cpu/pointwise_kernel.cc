// The kernel of every step that is pointwise throughout.
#include <algorithm>
#include <atomic>

#include "core/memory.h"
#include "ops/cpu/interpreter.h"

namespace hr::cpu {
namespace {

absl::StatusOr<Kernel> PreparePointwise(PrepareContext& c) {
  const Preparation& preparation = Preparation::Of(c);
  HR_ASSIGN_OR_RETURN(Interpreter interpreter,
                      Interpreter::Bind(*preparation.program, preparation.operands, c.output()));
  const int64_t count = c.output().num_elements();
  const bool power = std::ranges::count(preparation.program->code, Fn::kPow, &PointwiseProgram::Instruction::fn) > 0;
  const char* failure = power ? "an integer cannot be raised to a negative power" : "integer division by zero";
  return [interpreter = std::move(interpreter), count, failure](RunContext& run) {
    const int64_t tile = interpreter.tile();
    if (count <= tile) return interpreter.Run(run, 0, count) ? absl::OkStatus() : Invalid(failure);
    std::atomic<bool> failed = false;
    run.ParallelFor(CeilDiv(count, tile), interpreter.cost(), [&](int64_t begin, int64_t end, int) {
      if (!interpreter.Run(run, begin * tile, std::min(count, end * tile))) failed = true;
    });
    return failed ? Invalid(failure) : absl::OkStatus();
  };
}

const RegisteredInterpreter kInterpreter(PreparePointwise);

}  // namespace
}  // namespace hr::cpu
