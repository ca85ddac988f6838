#include "ops/cpu/epilogue.h"

#include <cmath>
#include <optional>

namespace hr::cpu {
namespace {

using Instruction = PointwiseProgram::Instruction;

// The one instruction that reads a value, and reads it once; -1 if there is no such.
int OnlyReader(const PointwiseProgram& program, int value) {
  int reader = -1, reads = 0;
  for (int i = value + 1; i < program.code.size(); ++i) {
    const int count = std::ranges::count(program.code[i].args, value);
    if (count > 0) reader = i;
    reads += count;
  }
  return reads == 1 ? reader : -1;
}

std::optional<double> KnownNumber(const Instruction& instruction, const TensorInfo* operand) {
  if (instruction.fn == Fn::kNumber) return instruction.number;
  if (operand == nullptr || !operand->has_value() || operand->value.num_elements() != 1) return std::nullopt;
  double number = 0;
  FindConverter(operand->dtype, kDouble)(operand->value.raw(), &number, 1);
  return number;
}

// The finisher for `fn(result, other)`, or for `fn(other, result)` if `swapped`.
std::optional<Finisher> Match(Fn fn, bool swapped, const Instruction& other, const TensorInfo* operand, int64_t columns,
                              int64_t count) {
  if (fn == Fn::kSub && swapped) return std::nullopt;
  if (const std::optional<double> number = KnownNumber(other, operand); number && !std::isnan(*number)) {
    if (fn == Fn::kAdd) return Finisher{.kind = Finisher::kAddNumber, .number = *number};
    if (fn == Fn::kSub) return Finisher{.kind = Finisher::kAddNumber, .number = -*number};
    if (fn == Fn::kMul) return Finisher{.kind = Finisher::kMulNumber, .number = *number};
    if (fn == Fn::kMax) return Finisher{.kind = Finisher::kAtLeast, .number = *number};
    if (fn == Fn::kMin) return Finisher{.kind = Finisher::kAtMost, .number = *number};
  }
  if (operand == nullptr) return std::nullopt;
  const Shape& shape = operand->shape;
  if (shape.rank() > 0 && shape[-1] == columns && shape.num_elements() == columns) {
    if (fn == Fn::kAdd) return Finisher{Finisher::kAddRow};
    if (fn == Fn::kSub) return Finisher{Finisher::kSubRow};
    if (fn == Fn::kMul) return Finisher{Finisher::kMulRow};
  }
  if (fn == Fn::kAdd && shape.num_elements() == count) return Finisher{Finisher::kAddWhole};
  return std::nullopt;
}

}  // namespace

absl::StatusOr<Epilogue> Epilogue::Bind(PrepareContext& c, int64_t columns, bool use_finishers) {
  Epilogue epilogue;
  epilogue.stride_ = columns;
  const Preparation& preparation = Preparation::Of(c);
  if (preparation.program == nullptr) return epilogue;

  PointwiseProgram program = *preparation.program;
  int done = 0;  // the instruction whose value the registers hold; the program starts by reading the kernel's result
  while (use_finishers && epilogue.finishers_.size() < kMaxFinishers) {
    const int next = OnlyReader(program, done);
    if (next < 0 || program.code[next].fn < Fn::kAdd) break;
    const bool swapped = program.code[next].args[0] != done;
    const Instruction& other = program.code[program.code[next].args[swapped ? 0 : 1]];
    const TensorInfo* operand = other.fn == Fn::kOperand ? preparation.operands[other.operand] : nullptr;
    const auto finisher = Match(program.code[next].fn, swapped, other, operand, columns, c.output().num_elements());
    if (!finisher) break;
    epilogue.operands_[epilogue.finishers_.size()] = operand != nullptr ? other.operand : -1;
    epilogue.finishers_.push_back(*finisher);
    done = next;
  }
  if (done + 1 == program.code.size()) return epilogue;
  program.code[done] = program.code[0];
  HR_ASSIGN_OR_RETURN(Interpreter rest, Interpreter::Bind(program, preparation.operands, c.output()));
  epilogue.rest_ = std::make_unique<Interpreter>(std::move(rest));
  return epilogue;
}

void Epilogue::Complete(const RunContext& run, int64_t index, int64_t rows, int64_t columns) const {
  if (!rest_) return;
  if (columns == stride_) columns *= std::exchange(rows, 1);
  for (int64_t row = 0; row < rows; ++row, index += stride_) rest_->Run(run, index, index + columns);
}

}  // namespace hr::cpu
