// What Expr writes: straight-line code for one element, from which each device makes its kernel.
#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <vector>

#include "absl/types/span.h"
#include "graph/expr.h"

namespace hr {

class Node;

// clang-format off
enum class Fn : uint8_t {
  kOperand, kNumber, kCast, kSelect,
  kNeg, kAbs, kSign, kFloor, kCeil, kRint, kNot, kImag, kConj,
  kSqrt, kExp, kExpm1, kLog, kLog1p, kSigmoid, kErf, kErfc, kLgamma,
  kSin, kCos, kTan, kAsin, kAcos, kAtan, kSinh, kCosh, kTanh, kAsinh, kAcosh, kAtanh,
  kAdd, kSub, kMul, kDiv, kMod, kFloorDiv, kFloorMod, kPow, kMax, kMin, kAtan2, kComplex,
  kAnd, kOr, kXor, kShiftLeft, kShiftRight,
  kEqual, kNotEqual, kLess, kLessEqual,
};
// clang-format on

struct PointwiseProgram {
  // No program is longer, so an interpreter can keep its state on the stack.
  static constexpr int kMaxLength = 256;

  struct Instruction {
    Fn fn;
    DType dtype;                             // of the result
    std::array<int, 3> args = {-1, -1, -1};  // earlier instructions
    int operand = 0;                         // for kOperand: an input of the step
    double number = 0;                       // for kNumber
  };

  // The last instruction gives the result.
  std::vector<Instruction> code;

  // The program of one pointwise node, whose operands are its inputs.
  static PointwiseProgram Of(const Node& node);

  Expr Operand(int index, DType dtype);
  // Appends a pointwise node's code, and returns the last instruction. Half types are computed in float.
  Expr Append(const Node& node, absl::Span<const Expr> inputs);
  static Expr Apply(Fn fn, std::initializer_list<Expr> args, DType result = kUnknownType);

  // Whether some values make it fail, as an integer division by zero does.
  bool CanFail() const;

 private:
  Expr Push(const Instruction& instruction);
};

inline Expr Apply(Fn fn, Expr x) { return PointwiseProgram::Apply(fn, {x}); }
inline Expr Apply(Fn fn, Expr x, Expr y) { return PointwiseProgram::Apply(fn, {x, y}); }

}  // namespace hr
