#include "ops/cpu/epilogue.h"

#include <cmath>
#include <optional>

#include "absl/container/inlined_vector.h"

namespace hr::cpu {
namespace {

using Instruction = PointwiseProgram::Instruction;
using Stages = absl::InlinedVector<Finishers::Stage, 2>;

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

// The stages that could compute `fn(result, other)`, or `fn(other, result)` if `swapped`.
Stages StagesFor(Fn fn, bool swapped, bool is_number, const TensorInfo* other, int64_t columns, int64_t count) {
  using enum Finishers::Stage;
  if (is_number && (fn == Fn::kMax || fn == Fn::kMin)) return {fn == Fn::kMax ? kAtLeast : kAtMost};
  const auto has = [&](int64_t elements) { return other != nullptr && other->shape.num_elements() == elements; };
  if (is_number || (has(columns) && other->shape.rank() > 0 && other->shape[-1] == columns)) {
    if (fn == Fn::kAdd) return {kAdd, kAddAgain};
    if (fn == Fn::kSub && !swapped) return {kSubtract};
    if (fn == Fn::kMul) return {kMultiply};
  }
  if (fn == Fn::kAdd && has(count)) return {kAddWhole, kAddWholeAgain};
  return {};
}

absl::StatusOr<Tensor> Repeated(double number, DType dtype, int64_t count) {
  HR_ASSIGN_OR_RETURN(Tensor numbers, Tensor::Allocate(dtype, {count}));
  alignas(double) char element[sizeof(double)];
  FindConverter(kDouble, dtype)(&number, element, 1);
  FillElements(dtype, element, numbers.raw(), count);
  return numbers;
}

}  // namespace

absl::StatusOr<Epilogue> Epilogue::Bind(PrepareContext& c, int64_t columns, bool use_finishers) {
  Epilogue epilogue;
  epilogue.stride_ = columns;
  const Preparation& preparation = Preparation::Of(c);
  if (preparation.program == nullptr) return epilogue;

  const PointwiseProgram& program = *preparation.program;
  int done = 0;  // the instruction whose value the registers hold; the program starts by reading the kernel's result
  for (int first_free = 0; use_finishers;) {
    const int next = OnlyReader(program, done);
    if (next < 0 || program.code[next].fn < Fn::kAdd) break;
    const bool swapped = program.code[next].args[0] != done;
    const Instruction& other = program.code[program.code[next].args[swapped ? 0 : 1]];
    const TensorInfo* operand = other.fn == Fn::kOperand ? preparation.operands[other.operand] : nullptr;
    const double number = KnownNumber(other, operand).value_or(NAN);
    const Stages stages =
        StagesFor(program.code[next].fn, swapped, !std::isnan(number), operand, columns, c.output().num_elements());
    const auto stage = std::ranges::lower_bound(stages, first_free);
    if (stage == stages.end()) break;
    Source& source = epilogue.sources_.emplace_back(*stage, other.operand);
    if (!std::isnan(number)) {
      HR_ASSIGN_OR_RETURN(source.numbers,
                          Repeated(number, c.output_type(), *stage < Finishers::kAtLeast ? columns : 1));
    }
    first_free = *stage + 1;
    done = next;
  }
  if (done + 1 == program.code.size()) return epilogue;
  PointwiseProgram remainder = program;
  remainder.code[done] = program.code[0];
  HR_ASSIGN_OR_RETURN(Interpreter rest, Interpreter::Bind(remainder, preparation.operands, c.output()));
  epilogue.rest_ = std::make_unique<Interpreter>(std::move(rest));
  return epilogue;
}

void Epilogue::Fetch(const Finishers* finishers, int64_t begin, int64_t end) {
  for (int stage = 0; finishers != nullptr && stage < Finishers::kAddWhole; ++stage) {
    const auto* row = static_cast<const char*>(finishers->data[stage]);
    for (int64_t at = begin; row != nullptr && at < end; at += kAlignment) __builtin_prefetch(row + at, 0, 2);
  }
}

void Epilogue::Complete(const RunContext& run, int64_t index, int64_t rows, int64_t columns) const {
  if (!rest_) return;
  if (columns == stride_) columns *= std::exchange(rows, 1);
  for (int64_t row = 0; row < rows; ++row, index += stride_) rest_->Run(run, index, index + columns);
}

}  // namespace hr::cpu
