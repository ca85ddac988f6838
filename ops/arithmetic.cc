// Pointwise arithmetic on two or more tensors, which are broadcast.
#include <numeric>

#include "core/dispatch.h"
#include "graph/editor.h"
#include "graph/pointwise_program.h"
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

Op Addition(std::string_view name) {
  return Binary(name, kNumbers | DTypeSet{kString}, Primitive<Fn::kAdd>)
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

// The C library's pow is some fifty times slower than a multiplication.
Values SmallPowerAsProduct(Rewrite& r) {
  const TensorInfo& exponent = InfoOf(r.input(1));
  if (!exponent.has_value() || exponent.shape.rank() != 0 || (exponent.dtype != kFloat && exponent.dtype != kDouble))
    return {};
  const double power = *Convert(exponent.value, kDouble).value().data<double>();
  if (power != 2 && power != 3) return {};
  const Value square = r.Add("Square", {r.input(0)});
  return {power == 2 ? square : r.Add("Mul", {square, r.input(0)})};
}

const RegisteredOp kArithmetic[] = {
    Addition("Add"),
    Addition("AddV2"),
    Binary("Sub", kNumbers, Primitive<Fn::kSub>),
    Binary("Mul", kNumbers, Primitive<Fn::kMul>),
    Binary("Div", kNumbers, Primitive<Fn::kDiv>),
    Binary("RealDiv", kNumbers, Primitive<Fn::kDiv>),
    Binary("TruncateDiv", kReals, TruncatedQuotient),
    Binary("FloorDiv", kReals, Primitive<Fn::kFloorDiv>),
    Binary("Mod", kReals, Primitive<Fn::kMod>),
    Binary("TruncateMod", kReals, Primitive<Fn::kMod>),
    Binary("FloorMod", kReals, Primitive<Fn::kFloorMod>),
    Binary("Pow", kNumbers, Pow).With(Simplifies(SmallPowerAsProduct)),
    Binary("Maximum", kReals, Max),
    Binary("Minimum", kReals, Min),
    Binary("SquaredDifference", kNumbers, SquaredDistance),
    Binary("DivNoNan", kInexact, [](Expr x, Expr y) { return Select(y == 0, 0, x / y); }),
    Binary("MulNoNan", kInexact, [](Expr x, Expr y) { return Select(y == 0, 0, x * y); }),
    Binary("Xdivy", kInexact, [](Expr x, Expr y) { return Select(x == 0, 0, x / y); }),
    Binary("Xlogy", kInexact, [](Expr x, Expr y) { return Select(x == 0, 0, x * Log(y)); }),
    Op("Atan2", "y: T, x: T -> z: T").Type("T", kFloats).Pointwise(Primitive<Fn::kAtan2>),
};

const RegisteredOp kBitwise[] = {
    Binary("BitwiseAnd", kIntegers, Primitive<Fn::kAnd>),
    Binary("BitwiseOr", kIntegers, Primitive<Fn::kOr>),
    Binary("BitwiseXor", kIntegers, Primitive<Fn::kXor>),
    Binary("LeftShift", kIntegers, Primitive<Fn::kShiftLeft>),
    Binary("RightShift", kIntegers, Primitive<Fn::kShiftRight>),
};

const RegisteredOp kComplex = Op("Complex", "real: T, imag: T -> out: Tout")
                                  .Type("T", {kFloat, kDouble}, kFloat)
                                  .Type("Tout", kComplexes, kComplex64)
                                  .Pointwise([](Expr real, Expr imaginary) {
                                    const DType dtype = real.dtype() == kFloat ? kComplex64 : kComplex128;
                                    return PointwiseProgram::Apply(Fn::kComplex, {real, imaginary}, dtype);
                                  });

const RegisteredOp kClipByValue =
    Op("ClipByValue", "t: T, clip_value_min: T, clip_value_max: T -> output: T")
        .Type("T", kReals)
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
