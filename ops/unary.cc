// Pointwise functions of one tensor.
#include <limits>

#include "core/dispatch.h"
#include "graph/pointwise_program.h"
#include "ops/common.h"

namespace hr::ops {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Op Unary(std::string_view name, DTypeSet types, Expr (*fn)(Expr)) {
  return Op(name, "x: T -> y: T").Type("T", types).Pointwise(fn);
}

template <Fn fn>
Expr Primitive(Expr x) {
  return Apply(fn, x);
}

const RegisteredOp kArithmetic[] = {
    Unary("Neg", kNumbers, Primitive<Fn::kNeg>),
    Unary("Abs", kReals, Abs),
    Unary("Sign", kNumbers, Primitive<Fn::kSign>),
    Unary("Square", kNumbers, [](Expr x) { return x * x; }),
    Unary("Reciprocal", kNumbers, [](Expr x) { return 1 / x; }),
    Unary("Inv", kNumbers, [](Expr x) { return 1 / x; }),
    Unary("Floor", kFloats, Floor),
    Unary("Ceil", kFloats, Primitive<Fn::kCeil>),
    Unary("Rint", kFloats, Primitive<Fn::kRint>),
    Unary("Round", kReals, Primitive<Fn::kRint>),
    Unary("Invert", kIntegers, Primitive<Fn::kNot>),
    Op("LogicalNot", "x: bool -> y: bool").Pointwise(Primitive<Fn::kNot>),
};

const RegisteredOp kTranscendental[] = {
    Unary("Sqrt", kInexact, Sqrt),
    Unary("Rsqrt", kInexact, [](Expr x) { return 1 / Sqrt(x); }),
    Unary("Exp", kInexact, Exp),
    Unary("Expm1", kInexact, Expm1),
    Unary("Log", kInexact, Log),
    Unary("Log1p", kInexact, Log1p),
    Unary("Sigmoid", kInexact, Sigmoid),
    Unary("Erf", kFloats, Erf),
    Unary("Erfc", kFloats, Primitive<Fn::kErfc>),
    Unary("Lgamma", kFloats, Primitive<Fn::kLgamma>),
    Unary("Sin", kInexact, Sin),
    Unary("Cos", kInexact, Cos),
    Unary("Tan", kInexact, Primitive<Fn::kTan>),
    Unary("Asin", kInexact, Primitive<Fn::kAsin>),
    Unary("Acos", kInexact, Primitive<Fn::kAcos>),
    Unary("Atan", kInexact, Primitive<Fn::kAtan>),
    Unary("Sinh", kInexact, Primitive<Fn::kSinh>),
    Unary("Cosh", kInexact, Primitive<Fn::kCosh>),
    Unary("Tanh", kInexact, Tanh),
    Unary("Asinh", kInexact, Primitive<Fn::kAsinh>),
    Unary("Acosh", kInexact, Primitive<Fn::kAcosh>),
    Unary("Atanh", kInexact, Primitive<Fn::kAtanh>),
};

Op Predicate(std::string_view name, Expr (*fn)(Expr)) {
  return Op(name, "x: T -> y: bool").Type("T", kFloats).Pointwise(fn);
}

const RegisteredOp kPredicates[] = {
    Predicate("IsNan", [](Expr x) { return x != x; }),
    Predicate("IsInf", [](Expr x) { return Abs(x) == kInfinity; }),
    Predicate("IsFinite", [](Expr x) { return Abs(x) < kInfinity; }),
};

// An op's result is cast to its output type, which takes the real part.
Op RealPart(std::string_view name, std::string_view signature, Expr (*fn)(Expr)) {
  return Op(name, signature).Type("T", kComplexes, kComplex64).Type("Tout", {kFloat, kDouble}, kFloat).Pointwise(fn);
}

Expr Real(Expr z) { return Cast(z, z.dtype() == kComplex64 ? kFloat : kDouble); }

const RegisteredOp kComplexParts[] = {
    RealPart("Real", "input: T -> output: Tout", Real),
    RealPart("Imag", "input: T -> output: Tout", Primitive<Fn::kImag>),
    RealPart("ComplexAbs", "x: T -> y: Tout", Abs),
    RealPart("Angle", "input: T -> output: Tout",
             [](Expr z) { return Apply(Fn::kAtan2, Real(Apply(Fn::kImag, z)), Real(z)); }),
    Op("Conj", "input: T -> output: T").Type("T", kComplexes, kComplex64).Pointwise(Primitive<Fn::kConj>),
};

}  // namespace
}  // namespace hr::ops
