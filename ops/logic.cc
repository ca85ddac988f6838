// Comparisons, logic, and selection.
#include "ops/calculus.h"
#include "ops/common.h"

namespace hr::ops {
namespace {

Op Comparison(std::string_view name, DTypeSet types, Expr (*fn)(Expr, Expr)) {
  return Op(name, "x: T, y: T -> z: bool").Type("T", types).Pointwise(fn);
}

const RegisteredOp kOrderings[] = {
    Comparison("Less", kReals, [](Expr x, Expr y) { return x < y; }),
    Comparison("LessEqual", kReals, [](Expr x, Expr y) { return x <= y; }),
    Comparison("Greater", kReals, [](Expr x, Expr y) { return x > y; }),
    Comparison("GreaterEqual", kReals, [](Expr x, Expr y) { return x >= y; }),
    Op("LogicalAnd", "x: bool, y: bool -> z: bool").Pointwise([](Expr x, Expr y) { return x & y; }),
    Op("LogicalOr", "x: bool, y: bool -> z: bool").Pointwise([](Expr x, Expr y) { return x | y; }),
};

// Without incompatible_shape_error, tensors that cannot be broadcast are simply unequal.
bool IsLenient(const Node& node) { return !node.attr<bool>("incompatible_shape_error"); }

bool SurelyBroadcast(const Shape& x, const Shape& y) {
  return x.rank() == 0 || y.rank() == 0 || (x.known() && y.known() && Broadcast(x, y));
}

// Gives its inputs if they can be broadcast, and otherwise two scalars that differ.
const RegisteredOp kComparable =
    Op("_Comparable", "x: T, y: T -> a: T, b: T")
        .ShapesRule([](ShapeContext& c) {
          const DType dtype = c.input_type(0);
          for (int64_t i = 0; i < 2; ++i) {
            if (SurelyBroadcast(c.input(0), c.input(1))) {
              c.set_output(i, c.input(i));
            } else if (!Broadcast(c.input(0), c.input(1))) {
              c.set_value(i, dtype == kString ? Tensor::Scalar(absl::StrCat(i)) : FromInts(dtype, {}, {i}));
            }
          }
          return absl::OkStatus();
        })
        .With(IsView)
        .Cpu([](PrepareContext& c) {
          c.View(0, 0);
          c.View(1, 1);
          return Kernel();
        });

absl::StatusOr<Shape> EqualityShape(ShapeContext& c) {
  if (!IsLenient(c.node()) || SurelyBroadcast(c.input(0), c.input(1))) return BroadcastInputs(c);
  return Broadcast(c.input(0), c.input(1)) ? Shape::Unknown() : Shape();
}

Op Equality(std::string_view name, Expr (*fn)(Expr, Expr)) {
  return Comparison(name, kAllTypes, fn)
      .Optional("incompatible_shape_error", true)
      .ShapeRule(EqualityShape)
      .LowerIf(
          IsLenient,
          [](Rewrite& r) { return Values{r.Add(r.node().op_name(), r.AddAll("_Comparable", r.node().inputs(), {}))}; })
      .LowerIf([](const Node& node) { return node.inputs()[0].dtype() == kString; },
               [](Rewrite& r) {
                 const Value equal = r.Add("_StringEqual", r.node().inputs());
                 return Values{r.node().op_name() == "Equal" ? equal : r.Add("LogicalNot", {equal})};
               });
}

const RegisteredOp kEqual = Equality("Equal", [](Expr x, Expr y) { return x == y; });
const RegisteredOp kNotEqual = Equality("NotEqual", [](Expr x, Expr y) { return x != y; });

const RegisteredOp kSelectV2 =
    Op("SelectV2", "condition: bool, t: T, e: T -> output: T")
        .Gradient([](const GradContext& g) {
          Grads grads(3);
          if (g.needs(1)) grads[1] = BackToInput(g, 1, Select(g.input(0), g.dy(), 0));
          if (g.needs(2)) grads[2] = BackToInput(g, 2, Select(g.input(0), 0, g.dy()));
          return grads;
        })
        .LowerIf([](const Node& node) { return node.output().dtype() == kString; },
                 [](Rewrite& r) { return Values{r.Add("_StringSelect", r.node().inputs())}; })
        .Pointwise([](const Node&, absl::Span<const Expr> x) { return Select(x[0], x[1], x[2]); });

// The old Select takes one condition for all, one for each row, or one for each element.
absl::StatusOr<Shape> OldSelectShape(ShapeContext& c) {
  HR_ASSIGN_OR_RETURN(Shape shape, CommonShape(c, 1, 3));
  const Shape& condition = c.input(0);
  HR_REQUIRE(condition.rank() == 0 || condition.CouldBe(shape) || condition.CouldBe(shape.Sub(0, 1)),
             "a condition of shape ", condition, " cannot choose between tensors of shape ", shape);
  return shape;
}

// The condition of an old Select, in a shape that broadcasts as it should.
const RegisteredOp kAlignCondition =
    Op("_AlignCondition", "condition: bool, t: T, e: T -> output: bool")
        .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
          HR_ASSIGN_OR_RETURN(const Shape shape, OldSelectShape(c));
          if (!shape.has_rank() || !c.input(0).has_rank()) return Shape::Unknown();
          return Shape(c.input(0)).Append(Shape(Ints(shape.rank() - c.input(0).rank(), 1)));
        })
        .With(IsView)
        .Cpu(ViewOfInput);

Grads OldSelectGradient(const GradContext& g) {
  const Value dy = g.dy(), zeros = ZerosLike(dy);
  return {{}, Build("Select", {g.input(0), dy, zeros}), Build("Select", {g.input(0), zeros, dy})};
}

const RegisteredOp kSelect =
    Op("Select", "condition: bool, t: T, e: T -> output: T")
        .ShapeRule(OldSelectShape)
        .Gradient(OldSelectGradient)
        .Lower([](Rewrite& r) {
          const Shape& shape = r.input(0).shape();
          const bool aligned = shape.known() && shape == r.input(1).shape() && shape == r.input(2).shape();
          return Values{r.Add("SelectV2", {aligned ? r.input(0) : r.Add("_AlignCondition", r.node().inputs()),
                                           r.input(1), r.input(2)})};
        });

}  // namespace
}  // namespace hr::ops
