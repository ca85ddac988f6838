// Pointwise functions of one tensor.
#include <limits>
#include <numbers>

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

// Where the gradient of y = f(x) is taken. Complex values come conjugated, so one formula serves both kinds.
struct Point {
  Value x, y, dy;
};

Op Smooth(std::string_view name, DTypeSet types, Expr (*fn)(Expr), Value (*gradient)(Point)) {
  return Unary(name, types, fn).Gradient([gradient](const GradContext& g) {
    return Grads{gradient({Conj(g.input(0)), Conj(g.output()), g.dy()})};
  });
}

Value ReciprocalGradient(Point p) { return -p.dy * p.y * p.y; }
Value SqrtGradient(Point p) { return 0.5 * p.dy / p.y; }
Value RsqrtGradient(Point p) { return -0.5 * p.dy * p.y * p.y * p.y; }
Value SigmoidGradient(Point p) { return p.dy * p.y * (1 - p.y); }
Value TanhGradient(Point p) { return p.dy * (1 - Square(p.y)); }

// Only a complex sign varies: it turns with its argument.
Grads SignGradient(const GradContext& g) {
  const Value x = g.input(0), y = g.output();
  if (!kComplexes.contains(x.dtype())) return {ZerosLike(x)};
  return {Build("DivNoNan", {g.dy() - y * y * Conj(g.dy()), 2 * x * Conj(y)})};
}

Op Reciprocal(std::string_view name) {
  return Smooth(name, kNumbers, [](Expr x) { return 1 / x; }, ReciprocalGradient);
}

const RegisteredOp kArithmetic[] = {
    Smooth("Neg", kNumbers, Primitive<Fn::kNeg>, [](Point p) { return -p.dy; }),
    Smooth("Abs", kReals, Abs, [](Point p) { return p.dy * Sign(p.x); }),
    Unary("Sign", kNumbers, Primitive<Fn::kSign>).Gradient(SignGradient),
    Smooth(
        "Square", kNumbers, [](Expr x) { return x * x; }, [](Point p) { return p.dy * (2 * p.x); }),
    Reciprocal("Reciprocal"),
    Reciprocal("Inv"),
    Unary("Floor", kFloats, Floor).NoGradient(),
    Unary("Ceil", kFloats, Primitive<Fn::kCeil>).NoGradient(),
    Unary("Rint", kFloats, Primitive<Fn::kRint>).NoGradient(),
    Unary("Round", kReals, Primitive<Fn::kRint>).NoGradient(),
    Unary("Invert", kIntegers, Primitive<Fn::kNot>),
    Op("LogicalNot", "x: bool -> y: bool").Pointwise(Primitive<Fn::kNot>),
};

Value ErfSlope(Value x) { return 2 * std::numbers::inv_sqrtpi * Exp(-Square(x)); }

const RegisteredOp kTranscendental[] = {
    Smooth("Sqrt", kInexact, Sqrt, SqrtGradient),
    Smooth(
        "Rsqrt", kInexact, [](Expr x) { return 1 / Sqrt(x); }, RsqrtGradient),
    Smooth("Exp", kInexact, Exp, [](Point p) { return p.dy * p.y; }),
    Smooth("Expm1", kInexact, Expm1, [](Point p) { return p.dy * Exp(p.x); }),
    Smooth("Log", kInexact, Log, [](Point p) { return p.dy / p.x; }),
    Smooth("Log1p", kInexact, Log1p, [](Point p) { return p.dy / (1 + p.x); }),
    Smooth("Sigmoid", kInexact, Sigmoid, SigmoidGradient),
    Smooth("Erf", kFloats, Erf, [](Point p) { return p.dy * ErfSlope(p.x); }),
    Smooth("Erfc", kFloats, Primitive<Fn::kErfc>, [](Point p) { return -p.dy * ErfSlope(p.x); }),
    Smooth("Lgamma", kFloats, Primitive<Fn::kLgamma>, [](Point p) { return p.dy * Build("Digamma", {p.x}); }),
    Smooth("Sin", kInexact, Sin, [](Point p) { return p.dy * Cos(p.x); }),
    Smooth("Cos", kInexact, Cos, [](Point p) { return -p.dy * Sin(p.x); }),
    Smooth("Tan", kInexact, Primitive<Fn::kTan>, [](Point p) { return p.dy * (1 + Square(p.y)); }),
    Smooth("Asin", kInexact, Primitive<Fn::kAsin>, [](Point p) { return p.dy * Rsqrt(1 - Square(p.x)); }),
    Smooth("Acos", kInexact, Primitive<Fn::kAcos>, [](Point p) { return -p.dy * Rsqrt(1 - Square(p.x)); }),
    Smooth("Atan", kInexact, Primitive<Fn::kAtan>, [](Point p) { return p.dy / (1 + Square(p.x)); }),
    Smooth("Sinh", kInexact, Primitive<Fn::kSinh>, [](Point p) { return p.dy * Build("Cosh", {p.x}); }),
    Smooth("Cosh", kInexact, Primitive<Fn::kCosh>, [](Point p) { return p.dy * Build("Sinh", {p.x}); }),
    Smooth("Tanh", kInexact, Tanh, TanhGradient),
    Smooth("Asinh", kInexact, Primitive<Fn::kAsinh>, [](Point p) { return p.dy / Build("Cosh", {p.y}); }),
    Smooth("Acosh", kInexact, Primitive<Fn::kAcosh>, [](Point p) { return p.dy / Build("Sinh", {p.y}); }),
    Smooth("Atanh", kInexact, Primitive<Fn::kAtanh>, [](Point p) { return p.dy / (1 - Square(p.x)); }),
};

// The gradient of another op as TensorFlow writes it into graphs, from that op's result. Only some of
// these ops conjugate it.
Op GradientOp(std::string_view name, Value (*gradient)(Point), bool conjugates = true) {
  return Op(name, "y: T, dy: T -> z: T").Type("T", kInexact).ShapeRule(BroadcastInputs).Lower([=](Rewrite& r) {
    return Values{gradient({.y = conjugates ? Conj(r.input(0)) : r.input(0), .dy = r.input(1)})};
  });
}

const RegisteredOp kGradientOps[] = {
    GradientOp("ReciprocalGrad", ReciprocalGradient),
    GradientOp("InvGrad", ReciprocalGradient),
    GradientOp("SqrtGrad", SqrtGradient),
    GradientOp("RsqrtGrad", RsqrtGradient),
    GradientOp("SigmoidGrad", SigmoidGradient, /*conjugates=*/false),
    GradientOp("TanhGrad", TanhGradient, /*conjugates=*/false),
};

Op Predicate(std::string_view name, Expr (*fn)(Expr)) {
  return Op(name, "x: T -> y: bool").Type("T", kFloats).Pointwise(fn);
}

const RegisteredOp kPredicates[] = {
    Predicate("IsNan", [](Expr x) { return x != x; }),
    Predicate("IsInf", [](Expr x) { return Abs(x) == kInfinity; }),
    Predicate("IsFinite", [](Expr x) { return Abs(x) < kInfinity; }),
};

// An op's result is cast to its output type, which takes the real part. The gradient is dy times `direction(z)`.
Op RealValued(std::string_view name, std::string_view signature, Expr (*fn)(Expr), Value (*direction)(Value)) {
  return Op(name, signature)
      .Type("T", kComplexes, kComplex64)
      .Type("Tout", {kFloat, kDouble}, kFloat)
      .Pointwise(fn)
      .Gradient([direction](const GradContext& g) {
        return Grads{Cast(g.dy(), g.input(0).dtype()) * direction(g.input(0))};
      });
}

Expr Real(Expr z) { return Cast(z, z.dtype() == kComplex64 ? kFloat : kDouble); }
Expr Angle(Expr z) { return Apply(Fn::kAtan2, Real(Apply(Fn::kImag, z)), Real(z)); }

Value Number(std::complex<double> number, Value like) {
  return Constant(Convert(Tensor::Scalar(number), like.dtype()).value());
}

const RegisteredOp kComplexParts[] = {
    RealValued("Real", "input: T -> output: Tout", Real, [](Value z) { return Number(1, z); }),
    RealValued("Imag", "input: T -> output: Tout", Primitive<Fn::kImag>, [](Value z) { return Number({0, 1}, z); }),
    RealValued("ComplexAbs", "x: T -> y: Tout", Abs, Sign),
    RealValued("Angle", "input: T -> output: Tout", Angle, [](Value z) { return Number({0, 1}, z) / Conj(z); }),
    Op("Conj", "input: T -> output: T")
        .Type("T", kComplexes, kComplex64)
        .Pointwise(Primitive<Fn::kConj>)
        .Gradient([](const GradContext& g) { return Grads{Conj(g.dy())}; }),
};

}  // namespace
}  // namespace hr::ops
