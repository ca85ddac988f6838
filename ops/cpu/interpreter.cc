#include "ops/cpu/interpreter.h"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "absl/container/inlined_vector.h"
#include "core/memory.h"

namespace hr::cpu {
namespace {

using Instruction = PointwiseProgram::Instruction;

constexpr int64_t kRegisterBytes = 20 * 1024;  // leaves a part of the L1 cache for operands
constexpr int64_t kLargestTile = 1024;
constexpr int64_t kLongRow = 256;  // one that is worth a tile of its own
static_assert(kRegisterBytes >= PointwiseProgram::kMaxLength * kAlignment);

// Something for each instruction or operation. Few programs are so long that this goes to the heap.
template <class T>
using Notes = absl::InlinedVector<T, 32>;

bool BroadcastsTo(const Shape& part, const Shape& whole) {
  if (part.rank() > whole.rank()) return false;
  return std::equal(part.sizes().begin(), part.sizes().end(), whole.sizes().end() - part.rank(),
                    [](int64_t own, int64_t wanted) { return own == wanted || own == 1; });
}

// How often each instruction is read by those that lead to the result, which counts as read once.
Notes<int> CountReads(const PointwiseProgram& program) {
  Notes<int> reads(program.code.size());
  reads.back() = 1;
  for (size_t i = reads.size(); i-- > 0;) {
    if (reads[i] == 0) continue;
    for (const int arg : program.code[i].args) {
      if (arg >= 0) ++reads[arg];
    }
  }
  return reads;
}

// The type on which an instruction works; kUnknownType if its arguments disagree.
DType ArgumentType(const PointwiseProgram& program, const Instruction& instruction) {
  const auto type = [&](int i) { return program.code[instruction.args[i]].dtype; };
  if (instruction.fn == Fn::kSelect) return type(0) == kBool && type(1) == type(2) ? type(1) : kUnknownType;
  return instruction.args[1] < 0 || type(0) == type(1) ? type(0) : kUnknownType;
}

// In cycles for 8 elements.
int CostOf(Fn fn, bool simd) {
  const bool transcendental =
      (fn >= Fn::kSqrt && fn <= Fn::kAtanh) || (fn >= Fn::kDiv && fn <= Fn::kPow) || fn == Fn::kAtan2;
  if (simd) return transcendental ? 12 : 2;
  return transcendental ? 200 : 8;
}

}  // namespace

absl::StatusOr<Interpreter> Interpreter::Bind(const PointwiseProgram& program,
                                              absl::Span<const TensorInfo* const> operands, const Shape& shape) {
  HR_REQUIRE(program.code.size() <= PointwiseProgram::kMaxLength, "its pointwise expression is too long");
  Interpreter interpreter;
  HR_RETURN_IF_ERROR(interpreter.Translate(program, operands, shape));
  interpreter.AssignRegisters(shape.num_elements());
  return interpreter;
}

absl::Status Interpreter::Translate(const PointwiseProgram& program, absl::Span<const TensorInfo* const> operands,
                                    const Shape& shape) {
  const Notes<int> reads = CountReads(program);
  std::array<uint8_t, PointwiseProgram::kMaxLength> places;  // of the instructions among the operations
  // By operation: its function, if it may be paired with its reader.
  std::array<Fn, PointwiseProgram::kMaxLength> unshared;
  bool has_pairs = false;
  operations_.reserve(reads.size());
  for (size_t i = 0; i < reads.size(); ++i) {
    if (reads[i] == 0) continue;
    const Instruction& instruction = program.code[i];
    HR_REQUIRE(instruction.dtype != kString, "a pointwise expression cannot work on strings");
    Operation operation = {.kind = Operation::kOwnResult, .size = static_cast<uint8_t>(SizeOf(instruction.dtype))};
    if (instruction.fn == Fn::kOperand) {
      const int operand = instruction.operand;
      if (operand < operands.size()) {
        HR_REQUIRE(BroadcastsTo(operands[operand]->shape, shape), "cannot broadcast ", operands[operand]->shape, " to ",
                   shape);
        BindOperand(operation, operand, *operands[operand], shape);
      }
      cost_ += 2;
    } else if (instruction.fn == Fn::kNumber) {
      operation.kind = Operation::kNumber;
      operation.uniform = true;
      FindConverter(kDouble, instruction.dtype)(&instruction.number, operation.number, 1);
    } else {
      operation.uniform = true;
      for (int a = 0; a < 3; ++a) {
        operation.args[a] = places[instruction.args[instruction.args[a] >= 0 ? a : 0]];
        const bool uniform = operations_[operation.args[a]].uniform;
        operation.uniform &= uniform;
        if (uniform && instruction.args[a] >= 0) operation.scalars |= 1 << a;
      }
      const DType dtype = ArgumentType(program, instruction);
      const Loop simd = FindSimdLoop(instruction.fn, dtype);
      if (instruction.fn == Fn::kCast) {
        operation.kind = Operation::kConvert;
        operation.convert = FindConverter(dtype, instruction.dtype);
      } else {
        operation.kind = Operation::kLoop;
        operation.loop = simd != nullptr ? simd : FindPlainLoop(instruction.fn, dtype);
        HR_REQUIRE(dtype != kUnknownType, "its pointwise expression mixes types");
        if (!operation.loop) return absl::UnimplementedError(absl::StrCat("it is not defined for ", dtype));
      }
      cost_ += CostOf(instruction.fn, simd != nullptr);
    }
    const bool is_pair =
        operation.kind == Operation::kLoop && Pair(operation, instruction.fn, instruction.dtype, unshared);
    has_pairs |= is_pair;
    unshared[operations_.size()] = reads[i] == 1 && !is_pair && !operation.uniform ? instruction.fn : Fn::kOperand;
    places[i] = operations_.size();
    operations_.push_back(operation);
  }
  if (has_pairs) DropPaired();
  return absl::OkStatus();
}

// Cheap functions take as long as storing their results does, so two in one loop take half the time.
bool Interpreter::Pair(Operation& second, Fn fn, DType dtype, absl::Span<const Fn> unshared) {
  for (int side = 0; side < 2; ++side) {
    Operation& first = operations_[second.args[side]];
    const Fn inner = unshared[second.args[side]];
    if (inner == Fn::kOperand) continue;
    const Loop loop = FindPairLoop(inner, fn, side == 1, dtype);
    const bool scalar_first = (first.scalars & 1) != 0;
    if (loop == nullptr || (scalar_first && inner == Fn::kSub)) continue;
    first.paired = true;
    second.loop = loop;
    second.args = {first.args[scalar_first], first.args[!scalar_first], second.args[1 - side]};
    second.scalars = operations_[second.args[1]].uniform << 1 | operations_[second.args[2]].uniform << 2;
    return true;
  }
  return false;
}

void Interpreter::DropPaired() {
  std::array<uint8_t, PointwiseProgram::kMaxLength> places = {};
  for (size_t i = 0, kept = 0; i < operations_.size(); ++i) {
    for (uint8_t& arg : operations_[i].args) arg = places[arg];
    places[i] = kept;
    kept += !operations_[i].paired;
  }
  std::erase_if(operations_, [](const Operation& operation) { return operation.paired; });
}

void Interpreter::BindOperand(Operation& operation, int operand, const TensorInfo& info, const Shape& shape) {
  const int64_t count = info.shape.num_elements();
  operation.index = operand;
  operation.uniform = count == 1;
  operation.kind = count == 1 ? Operation::kScalar : Operation::kWhole;
  if (count == 1 || count == shape.num_elements()) return;

  Axes<1> axes;
  const Ints strides = BroadcastStrides(info.shape, shape.rank());
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (strides[axis] != 0 || axes.count() > 1) axes.Add(shape[axis], {strides[axis]});
  }
  const int64_t period = axes.count();
  const Axis<1> inner = axes.TakeInner();
  operation.uniform = inner.strides[0] == 0 && inner.size >= kLongRow && (row_ == 0 || row_ == inner.size);
  if (operation.uniform) row_ = inner.size;
  operation.kind = operation.uniform ? Operation::kColumn : Operation::kBroadcast;
  operation.index = std::ssize(broadcasts_);
  broadcasts_.push_back(
      {operand, info.dtype, std::move(axes), inner, period, info.dtype == kFloat ? FindWordFiller() : nullptr});
}

void Interpreter::AssignRegisters(int64_t count) {
  const auto computes = [](const Operation& operation) { return operation.kind >= Operation::kLoop; };
  Notes<uint8_t> last_reader(operations_.size());
  for (size_t i = 0; i < operations_.size(); ++i) {
    if (!computes(operations_[i])) continue;
    for (const int arg : operations_[i].args) last_reader[arg] = i;
  }
  // A broadcast keeps its register to itself, since its content may serve for the next tile too.
  int registers = 0, widest = 1;
  Notes<int> free;
  for (size_t i = 0; i < operations_.size(); ++i) {
    Operation& operation = operations_[i];
    const bool to_output = i + 1 == operations_.size() && !operation.uniform;
    if (operation.kind != Operation::kBroadcast && (!computes(operation) || to_output)) continue;
    // A result goes over an argument that dies, if their elements match one to one.
    const auto release = [&](bool matching) {
      if (!computes(operation)) return;
      for (const int arg : operation.args) {
        const Operation& source = operations_[arg];
        if (last_reader[arg] != i || !computes(source)) continue;
        if (matching == (operation.kind == Operation::kLoop && source.size == operation.size && !source.uniform)) {
          last_reader[arg] = 0;  // it may be an argument twice
          free.push_back(source.offset);
        }
      }
    };
    release(true);
    const bool reuse = computes(operation) && !free.empty();
    operation.offset = reuse ? free.back() : registers++;
    if (reuse) free.pop_back();
    release(false);
    widest = std::max<int>(widest, operation.size);
  }
  const int64_t bytes =
      std::min(kLargestTile * widest, kRegisterBytes / std::max(registers, 1) / kAlignment * kAlignment);
  for (Operation& operation : operations_) {
    if (operation.offset > 0) operation.offset *= bytes;
  }

  // With whole periods in a tile, a bias is laid out once and not once per tile.
  tile_ = bytes / widest;
  int64_t unit = 1;
  for (const BroadcastOperand& operand : broadcasts_) {
    if (operand.period <= tile_ && std::lcm(unit, operand.period) <= tile_) unit = std::lcm(unit, operand.period);
  }
  if (count > tile_) tile_ -= tile_ % unit;
  if (row_ > 0) tile_ = std::min(row_, RoundUp(CeilDiv(row_, CeilDiv(row_, bytes / widest)), kAlignment / widest));
  cost_ = cost_ * tile_ / 8 + 1;
}

const void* Interpreter::BroadcastOperand::Read(const RunContext& run, int64_t begin, int64_t count,
                                                char* buffer) const {
  const int size = SizeOf(dtype);
  const auto* data = run.input<char>(operand);
  const bool contiguous = inner.strides[0] != 0;
  Odometer<1> row(outer, begin % period / inner.size);
  int64_t skip = begin % inner.size;
  if (contiguous && skip + count <= inner.size) return data + (row.offset() + skip) * size;
  for (int64_t done = 0; done < count; row.Next()) {
    const int64_t length = std::min(inner.size - skip, count - done);
    const char* from = data + (row.offset() + (contiguous ? skip : 0)) * size;
    if (!contiguous && fill != nullptr) {
      fill(from, buffer + done * size, length);
    } else {
      (contiguous ? CopyElements : FillElements)(dtype, from, buffer + done * size, length);
    }
    done += length;
    skip = 0;
  }
  return buffer;
}

bool Interpreter::Run(const RunContext& run, int64_t begin, int64_t end) const {
  alignas(kAlignment) char registers[kRegisterBytes];
  std::array<const void*, PointwiseProgram::kMaxLength> values;
  for (int64_t at = begin, count = 0; at < end; at += count) {
    count = std::min({tile_, end - at, row_ > 0 ? row_ - at % row_ : tile_});
    const Operation& last = operations_.back();
    char* const output = run.output<char>() + at * last.size;
    const void** value = values.data();
    for (const Operation& operation : operations_) {
      if (operation.kind >= Operation::kLoop) {
        char* const result = operation.offset < 0 ? output : registers + operation.offset;
        const int64_t length = operation.uniform ? 1 : count;
        const auto [x, y, z] = operation.args;
        if (operation.kind == Operation::kConvert) {
          operation.convert(values[x], result, length);
        } else if (!operation.loop(values[x], values[y], values[z], result, length, operation.scalars)) {
          return false;
        }
        *value = result;
      } else if (operation.kind == Operation::kWhole) {
        *value = run.input<char>(operation.index) + at * operation.size;
      } else if (operation.kind == Operation::kScalar) {
        *value = run.input(operation.index);
      } else if (operation.kind == Operation::kNumber) {
        *value = operation.number;
      } else if (operation.kind == Operation::kOwnResult) {
        *value = output;
      } else if (const BroadcastOperand& operand = broadcasts_[operation.index]; operation.kind == Operation::kColumn) {
        *value = run.input<char>(operand.operand) +
                 Odometer<1>(operand.outer, at % operand.period / row_).offset() * operation.size;
      } else if (at == begin || row_ > 0 || tile_ % operand.period != 0) {
        *value = operand.Read(run, at, count, registers + operation.offset);
      }
      ++value;
    }
    for (int64_t i = 0; last.uniform && i < count; ++i) std::memcpy(output + i * last.size, value[-1], last.size);
  }
  return true;
}

}  // namespace hr::cpu
