// Pointwise arithmetic on two or more tensors, which are broadcast.
#include <numeric>
#include <optional>

#include "core/dispatch.h"
#include "graph/editor.h"
#include "graph/pointwise_program.h"
#include "ops/calculus.h"
#include "ops/common.h"

namespace hr::ops {
namespace {

Op Binary(std::string_view name, DTypeSet types, Expr (*fn)(Expr, Expr)) {
  return Op(name, "x: T, y: T -> z: T").Type("T", types).Pointwise(fn);
}

template <Fn fn>
Expr Primitive(Expr x, Expr y) {
  return Apply(fn, x, y);
}

// Where the gradient of z = f(x, y) is taken. Complex values come conjugated, so one formula serves both kinds.
struct Point {
  Value x, y, z, dz;
};
using Partial = Value (*)(Point);

GradientFunction Partials(Partial by_x, Partial by_y) {
  return [=](const GradContext& g) {
    const Point p = {Conj(g.input(0)), Conj(g.input(1)), Conj(g.output()), g.dy()};
    Grads grads(2);
    if (g.needs(0)) grads[0] = BackToInput(g, 0, by_x(p));
    if (g.needs(1)) grads[1] = BackToInput(g, 1, by_y(p));
    return grads;
  };
}

Value Passed(Point p) { return p.dz; }

Op Division(std::string_view name) {
  return Binary(name, kNumbers, Primitive<Fn::kDiv>)
      .Gradient(Partials([](Point p) { return p.dz / p.y; }, [](Point p) { return -p.dz * (p.z / p.y); }));
}

Op Remainder(std::string_view name, Expr (*fn)(Expr, Expr)) {
  return Binary(name, kReals, fn).Gradient(Partials(Passed, [](Point p) {
    return p.dz * Build("Rint", {(p.z - p.x) / p.y});
  }));
}

// At a tie, x gets all of the gradient.
template <Value (*kPicksX)(const Operand&, const Operand&)>
Op Extremum(std::string_view name, Expr (*fn)(Expr, Expr)) {
  return Binary(name, kReals, fn)
      .Gradient(Partials([](Point p) { return Select(kPicksX(p.x, p.y), p.dz, 0); },
                         [](Point p) { return Select(kPicksX(p.x, p.y), 0, p.dz); }));
}

Op Addition(std::string_view name) {
  return Binary(name, kNumbers | DTypeSet{kString}, Primitive<Fn::kAdd>)
      .Gradient(Partials(Passed, Passed))
      .LowerIf([](const Node& node) { return node.output().dtype() == kString; },
               [](Rewrite& r) { return Values{r.Add("_StringAdd", r.node().inputs())}; });
}

Expr TruncatedQuotient(Expr x, Expr y) {
  const Expr quotient = x / y;
  return kIntegers.contains(x.dtype()) ? quotient : Apply(Fn::kSign, quotient) * Floor(Abs(quotient));
}

Expr SquaredDistance(Expr x, Expr y) {
  const Expr difference = x - y;
  return difference * (kComplexes.contains(x.dtype()) ? Apply(Fn::kConj, difference) : difference);
}

// The result is real even if its type is not.
Value SquaredDistanceByX(Point p) { return (p.dz + Conj(p.dz)) * Conj(p.x - p.y); }

std::optional<double> ConstantScalar(Value x) {
  const TensorInfo& info = InfoOf(x);
  if (!info.has_value() || info.shape.rank() != 0 || (info.dtype != kFloat && info.dtype != kDouble)) return {};
  return *Convert(info.value, kDouble).value().data<double>();
}

// The C library's pow is some fifty times slower than a multiplication.
Values SmallPowerAsProduct(Rewrite& r) {
  const Value x = r.input(0);
  const std::optional<double> power = ConstantScalar(r.input(1));
  if (power == 1) return {x};
  if (power == 2) return {Square(x)};
  return power == 3 ? Values{Square(x) * x} : Values();
}

Value HasLogarithm(Value x) { return kComplexes.contains(x.dtype()) ? Not(Equal(x, 0)) : x > 0; }

// The slope of x^0 is 0 at 0 too, where the formula alone would give 0 * inf.
Value PowByBase(Point p) {
  const bool plain = ConstantScalar(p.y).value_or(0) != 0;
  return p.dz * p.y * Pow(p.x, plain ? p.y - 1 : Select(Both(Equal(p.x, 0), Equal(p.y, 0)), 0, p.y - 1));
}

// A base without a logarithm gives the exponent no gradient, which keeps NaN out of sums.
Value PowByExponent(Point p) { return p.dz * p.z * Log(Select(HasLogarithm(p.x), p.x, 1)); }

// These three ops are 0 wherever x is. Where that hides a bad y, a harmless one stands in for it.
Value Hidden(Point p, Value good) { return Both(Equal(p.x, 0), Not(good)); }
Value HiddenZero(Point p) { return Both(Equal(p.x, 0), Equal(p.y, 0)); }
Value XdivyY(Point p) { return Select(HiddenZero(p), 1, p.y); }
Value XlogyY(Point p) { return Select(Hidden(p, HasLogarithm(p.y)), 1, p.y); }
Value Xlog1pyY(Point p) { return Select(Hidden(p, HasLogarithm(1 + p.y)), 0, p.y); }

Value DivNoNan(Value x, Value y) { return Build("DivNoNan", {x, y}); }
Value MulNoNan(Value x, Value y) { return Build("MulNoNan", {x, y}); }
Value OverSquaredRadius(Point p) { return p.dz / (Square(p.x) + Square(p.y)); }

const RegisteredOp kArithmetic[] = {
    Addition("Add"),
    Addition("AddV2"),
    Binary("Sub", kNumbers, Primitive<Fn::kSub>).Gradient(Partials(Passed, [](Point p) { return -p.dz; })),
    Binary("Mul", kNumbers, Primitive<Fn::kMul>)
        .Gradient(Partials([](Point p) { return p.dz * p.y; }, [](Point p) { return p.dz * p.x; })),
    Division("Div"),
    Division("RealDiv"),
    Binary("TruncateDiv", kReals, TruncatedQuotient).NoGradient(),
    Binary("FloorDiv", kReals, Primitive<Fn::kFloorDiv>).NoGradient(),
    Remainder("Mod", Primitive<Fn::kMod>),
    Remainder("TruncateMod", Primitive<Fn::kMod>),
    Remainder("FloorMod", Primitive<Fn::kFloorMod>),
    Binary("Pow", kNumbers, Pow).With(Simplifies(SmallPowerAsProduct)).Gradient(Partials(PowByBase, PowByExponent)),
    Extremum<(operator>=)>("Maximum", Max),
    Extremum<(operator<=)>("Minimum", Min),
    Binary("SquaredDifference", kNumbers, SquaredDistance)
        .Gradient(Partials(SquaredDistanceByX, [](Point p) { return -SquaredDistanceByX(p); })),
    Binary("DivNoNan", kInexact, [](Expr x, Expr y) { return Select(y == 0, 0, x / y); })
        .Gradient(
            Partials([](Point p) { return DivNoNan(p.dz, p.y); }, [](Point p) { return -p.dz * DivNoNan(p.z, p.y); })),
    Binary("MulNoNan", kInexact, [](Expr x, Expr y) { return Select(y == 0, 0, x * y); })
        .Gradient(Partials([](Point p) { return MulNoNan(p.dz, p.y); }, [](Point p) { return MulNoNan(p.x, p.dz); })),
    Binary("Xdivy", kInexact, [](Expr x, Expr y) { return Select(x == 0, 0, x / y); })
        .Gradient(Partials([](Point p) { return Select(HiddenZero(p), 0, p.dz) / XdivyY(p); },
                           [](Point p) { return -p.dz * (p.z / XdivyY(p)); })),
    Binary("Xlogy", kInexact, [](Expr x, Expr y) { return Select(x == 0, 0, x * Log(y)); })
        .Gradient(
            Partials([](Point p) { return p.dz * Log(XlogyY(p)); }, [](Point p) { return p.dz * (p.x / XlogyY(p)); })),
    Binary("Xlog1py", kInexact, [](Expr x, Expr y) { return Select(x == 0, 0, x * Log1p(y)); })
        .Gradient(Partials([](Point p) { return p.dz * Build("Log1p", {Xlog1pyY(p)}); },
                           [](Point p) { return p.dz * (p.x / (1 + Xlog1pyY(p))); })),
    Op("Atan2", "y: T, x: T -> z: T")
        .Type("T", kFloats)
        .Pointwise(Primitive<Fn::kAtan2>)
        .Gradient(Partials([](Point p) { return p.y * OverSquaredRadius(p); },
                           [](Point p) { return -p.x * OverSquaredRadius(p); })),
};

const RegisteredOp kBitwise[] = {
    Binary("BitwiseAnd", kIntegers, Primitive<Fn::kAnd>),
    Binary("BitwiseOr", kIntegers, Primitive<Fn::kOr>),
    Binary("BitwiseXor", kIntegers, Primitive<Fn::kXor>),
    Binary("LeftShift", kIntegers, Primitive<Fn::kShiftLeft>),
    Binary("RightShift", kIntegers, Primitive<Fn::kShiftRight>),
};

const RegisteredOp kComplex =
    Op("Complex", "real: T, imag: T -> out: Tout")
        .Type("T", {kFloat, kDouble}, kFloat)
        .Type("Tout", kComplexes, kComplex64)
        .Pointwise([](Expr real, Expr imaginary) {
          const DType dtype = real.dtype() == kFloat ? kComplex64 : kComplex128;
          return PointwiseProgram::Apply(Fn::kComplex, {real, imaginary}, dtype);
        })
        .Gradient(Partials([](Point p) { return RealPart(p.dz); }, [](Point p) { return ImaginaryPart(p.dz); }));

// A value on a bound counts as within it.
Grads ClipGradient(const GradContext& g) {
  const Value low = Minimum(g.input(0), g.input(2))<g.input(1), high = g.input(0)> g.input(2);
  const Value rest = Select(low, 0, g.dy());
  return {BackToInput(g, 0, Select(high, 0, rest)), BackToInput(g, 1, Select(low, g.dy(), 0)),
          BackToInput(g, 2, Select(high, rest, 0))};
}

const RegisteredOp kClipByValue =
    Op("ClipByValue", "t: T, clip_value_min: T, clip_value_max: T -> output: T")
        .Type("T", kReals)
        .Gradient(ClipGradient)
        .Pointwise([](const Node&, absl::Span<const Expr> x) { return Max(Min(x[0], x[2]), x[1]); });

// A pointwise program has a bounded length, so a long sum is made of shorter ones.
constexpr size_t kMostTerms = 32;

Values SumInParts(Rewrite& r) {
  Values parts;
  for (absl::Span<const Value> rest = r.node().inputs(); !rest.empty();
       rest = rest.subspan(std::min(kMostTerms, rest.size()))) {
    const absl::Span<const Value> terms = rest.subspan(0, kMostTerms);
    parts.push_back(r.Add("AddN", Values(terms.begin(), terms.end())));
  }
  return {r.Add("AddN", std::move(parts))};
}

const RegisteredOp kAddN = Op("AddN", "inputs: N * T -> sum: T")
                               .Type("T", kNumbers | DTypeSet{kVariant})
                               .ShapeRule([](ShapeContext& c) { return CommonShape(c, 0, c.num_inputs()); })
                               .Gradient([](const GradContext& g) { return Grads(g.num_inputs(), g.grad()); })
                               .LowerIf([](const Node& node) { return node.output().dtype() == kVariant; },
                                        [](Rewrite& r) { return Values{r.Add("_AddLists", r.node().inputs())}; })
                               .LowerIf([](const Node& node) { return node.inputs().size() > kMostTerms; }, SumInParts)
                               .Pointwise([](const Node&, absl::Span<const Expr> terms) {
                                 return std::accumulate(terms.begin() + 1, terms.end(), terms[0]);
                               });

}  // namespace
}  // namespace hr::ops
