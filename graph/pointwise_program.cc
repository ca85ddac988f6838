#include "graph/pointwise_program.h"

#include <algorithm>

#include "graph/editor.h"
#include "graph/op_record.h"

namespace hr {

PointwiseProgram PointwiseProgram::Of(const Node& node) {
  PointwiseProgram program;
  std::vector<Expr> inputs;
  inputs.reserve(node.inputs().size());
  for (const Value input : node.inputs()) inputs.push_back(program.Operand(std::ssize(inputs), input.dtype()));
  program.Append(node, inputs);
  return program;
}

Expr PointwiseProgram::Operand(int index, DType dtype) {
  return Push({.fn = Fn::kOperand, .dtype = dtype, .operand = index});
}

Expr PointwiseProgram::Append(const Node& node, absl::Span<const Expr> inputs) {
  std::vector<Expr> widened(inputs.begin(), inputs.end());
  for (Expr& input : widened) {
    if (kHalves.contains(input.dtype())) input = Cast(input, kFloat);
  }
  const DType dtype = node.output().dtype();
  Expr result = OpOf(node)->pointwise(node, widened);
  if (result.program_ == nullptr) result = Push({.fn = Fn::kNumber, .dtype = dtype, .number = result.number_});
  const bool last = result.id_ + 1 == code.size() && code.back().fn > Fn::kNumber;
  return last && result.dtype() == dtype ? result : Apply(Fn::kCast, {result}, dtype);
}

Expr PointwiseProgram::Apply(Fn fn, std::initializer_list<Expr> args, DType result) {
  PointwiseProgram* program = nullptr;
  DType dtype = kDouble;
  for (const Expr& arg : args) {
    if (arg.program_ == nullptr) continue;
    program = arg.program_;
    if (fn != Fn::kSelect || &arg != args.begin()) dtype = arg.dtype();
  }
  HR_CHECK(program != nullptr);
  Instruction call = {.fn = fn, .dtype = result == kUnknownType ? dtype : result};
  std::ranges::transform(args, call.args.begin(), [&](const Expr& arg) {
    return arg.program_ ? arg.id_ : program->Push({.fn = Fn::kNumber, .dtype = dtype, .number = arg.number_}).id_;
  });
  return program->Push(call);
}

bool PointwiseProgram::CanFail() const {
  return std::ranges::any_of(code, [](const Instruction& instruction) {
    return instruction.fn >= Fn::kDiv && instruction.fn <= Fn::kPow && kIntegers.contains(instruction.dtype);
  });
}

Expr PointwiseProgram::Push(const Instruction& instruction) {
  Expr expr(0);
  expr.program_ = this;
  expr.id_ = static_cast<int>(code.size());
  code.push_back(instruction);
  return expr;
}

DType Expr::dtype() const { return program_ != nullptr ? program_->code[id_].dtype : kDouble; }

Expr operator-(Expr x) { return Apply(Fn::kNeg, x); }
Expr operator+(Expr x, Expr y) { return Apply(Fn::kAdd, x, y); }
Expr operator-(Expr x, Expr y) { return Apply(Fn::kSub, x, y); }
Expr operator*(Expr x, Expr y) { return Apply(Fn::kMul, x, y); }
Expr operator/(Expr x, Expr y) { return Apply(Fn::kDiv, x, y); }
Expr operator==(Expr x, Expr y) { return PointwiseProgram::Apply(Fn::kEqual, {x, y}, kBool); }
Expr operator!=(Expr x, Expr y) { return PointwiseProgram::Apply(Fn::kNotEqual, {x, y}, kBool); }
Expr operator<(Expr x, Expr y) { return PointwiseProgram::Apply(Fn::kLess, {x, y}, kBool); }
Expr operator<=(Expr x, Expr y) { return PointwiseProgram::Apply(Fn::kLessEqual, {x, y}, kBool); }
Expr operator>(Expr x, Expr y) { return y < x; }
Expr operator>=(Expr x, Expr y) { return y <= x; }
Expr operator&(Expr x, Expr y) { return Apply(Fn::kAnd, x, y); }
Expr operator|(Expr x, Expr y) { return Apply(Fn::kOr, x, y); }
Expr operator^(Expr x, Expr y) { return Apply(Fn::kXor, x, y); }

Expr Select(Expr condition, Expr if_true, Expr if_false) {
  return PointwiseProgram::Apply(Fn::kSelect, {condition, if_true, if_false});
}
Expr Cast(Expr x, DType dtype) { return x.dtype() == dtype ? x : PointwiseProgram::Apply(Fn::kCast, {x}, dtype); }
Expr Max(Expr x, Expr y) { return Apply(Fn::kMax, x, y); }
Expr Min(Expr x, Expr y) { return Apply(Fn::kMin, x, y); }
Expr Pow(Expr x, Expr y) { return Apply(Fn::kPow, x, y); }
Expr Abs(Expr x) { return Apply(Fn::kAbs, x); }
Expr Floor(Expr x) { return Apply(Fn::kFloor, x); }
Expr Sqrt(Expr x) { return Apply(Fn::kSqrt, x); }
Expr Exp(Expr x) { return Apply(Fn::kExp, x); }
Expr Expm1(Expr x) { return Apply(Fn::kExpm1, x); }
Expr Log(Expr x) { return Apply(Fn::kLog, x); }
Expr Log1p(Expr x) { return Apply(Fn::kLog1p, x); }
Expr Sin(Expr x) { return Apply(Fn::kSin, x); }
Expr Cos(Expr x) { return Apply(Fn::kCos, x); }
Expr Tanh(Expr x) { return Apply(Fn::kTanh, x); }
Expr Sigmoid(Expr x) { return Apply(Fn::kSigmoid, x); }
Expr Erf(Expr x) { return Apply(Fn::kErf, x); }

}  // namespace hr
