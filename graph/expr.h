// The language of pointwise ops. Arithmetic on an Expr computes nothing: it writes a small program, which is fused
// with its neighbours and run over whole tiles of a tensor.
#pragma once

#include "core/dtype.h"

namespace hr {

struct PointwiseProgram;

// One element. The operands of a function must have one type, and a plain number takes that of the other operand.
class Expr {
 public:
  Expr(double number) : number_(number) {}

  DType dtype() const;

 private:
  friend struct PointwiseProgram;

  PointwiseProgram* program_ = nullptr;  // null for a plain number
  int id_ = 0;
  double number_ = 0;
};

Expr operator-(Expr x);
Expr operator+(Expr x, Expr y);
Expr operator-(Expr x, Expr y);
Expr operator*(Expr x, Expr y);
Expr operator/(Expr x, Expr y);  // integers round towards zero

// These give bools. &, | and ^ are bitwise on integers and logical on bools.
Expr operator==(Expr x, Expr y);
Expr operator!=(Expr x, Expr y);
Expr operator<(Expr x, Expr y);
Expr operator<=(Expr x, Expr y);
Expr operator>(Expr x, Expr y);
Expr operator>=(Expr x, Expr y);
Expr operator&(Expr x, Expr y);
Expr operator|(Expr x, Expr y);
Expr operator^(Expr x, Expr y);

Expr Select(Expr condition, Expr if_true, Expr if_false);
Expr Cast(Expr x, DType dtype);
Expr Max(Expr x, Expr y);  // NaN if either is
Expr Min(Expr x, Expr y);
Expr Pow(Expr x, Expr y);
Expr Abs(Expr x);
Expr Floor(Expr x);
Expr Sqrt(Expr x);
Expr Exp(Expr x);
Expr Expm1(Expr x);
Expr Log(Expr x);
Expr Log1p(Expr x);
Expr Sin(Expr x);
Expr Cos(Expr x);
Expr Tanh(Expr x);
Expr Sigmoid(Expr x);
Expr Erf(Expr x);

}  // namespace hr
