// Runs a pointwise program tile by tile, so that its intermediate values never leave the L1 cache.
#pragma once

#include <array>
#include <vector>

#include "core/elements.h"
#include "graph/prepare.h"
#include "ops/cpu/loops.h"
#include "ops/cpu/odometer.h"

namespace hr::cpu {

// Immutable once bound.
class Interpreter {
 public:
  // The operands are broadcast to `shape`. The operand after the last, if the program reads it, is the output itself.
  static absl::StatusOr<Interpreter> Bind(const PointwiseProgram& program, absl::Span<const TensorInfo* const> operands,
                                          const Shape& shape);

  // Computes a range of the elements of output 0. Returns false if one has no result.
  bool Run(const RunContext& run, int64_t begin, int64_t end) const;

  // In elements, and in cycles per tile.
  int64_t tile() const { return tile_; }
  int64_t cost() const { return cost_; }

 private:
  struct Operation {
    // A kColumn is a broadcast operand that has one element for a whole tile.
    enum Kind : uint8_t { kWhole, kScalar, kNumber, kColumn, kBroadcast, kOwnResult, kLoop, kConvert };

    Kind kind;
    uint8_t size = 0;      // of an element of the result
    bool uniform = false;  // the result is one element that stands for all
    bool paired = false;   // another operation does its work
    uint8_t scalars = 0;   // see Loop
    std::array<uint8_t, 3> args = {};
    int index = 0;    // an operand; for kColumn and kBroadcast, an entry of broadcasts_
    int offset = -1;  // of the result among the registers; -1 for the output
    union {
      Loop loop;
      Converter convert;
      alignas(double) char number[16];
    };
  };

  struct BroadcastOperand {
    int operand;
    DType dtype;
    Axes<1> outer;
    Axis<1> inner;
    int64_t period;  // after this many elements it repeats itself

    WordFiller fill;  // may be null

    const void* Read(const RunContext& run, int64_t begin, int64_t count, char* buffer) const;
  };

  absl::Status Translate(const PointwiseProgram& program, absl::Span<const TensorInfo* const> operands,
                         const Shape& shape);
  void BindOperand(Operation& operation, int operand, const TensorInfo& info, const Shape& shape);
  bool Pair(Operation& second, Fn fn, DType dtype, absl::Span<const Fn> unshared);
  void DropPaired();
  void AssignRegisters(int64_t count);

  std::vector<Operation> operations_;
  std::vector<BroadcastOperand> broadcasts_;
  int64_t row_ = 0;  // if it is not 0, no tile crosses a multiple of it
  int64_t tile_ = 0;
  int64_t cost_ = 0;
};

}  // namespace hr::cpu
