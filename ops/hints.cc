// Ops that tell TensorFlow's runtime how to use memory, or promise it something. Here they are the plain ops that give
// the same values.
#include <string>

#include "graph/any_type.h"
#include "ops/composite.h"
#include "ops/shape_math.h"

namespace hr::ops {
namespace {

// A read never copies. An op without outputs or state has nothing to run.
const RegisteredOp kDisableCopyOnRead = Op("DisableCopyOnRead", "resource: resource ->");

Op Unchanged(std::string_view name, std::string_view signature = "input: T -> output: T") {
  return Op(name, signature)
      .With(TakesQuantized)
      .ShapeRule(SameAsInput)
      .Lower([](Rewrite& r) { return r.node().inputs(); })
      .Gradient([](const GradContext& g) { return Grads{g.grad()}; });
}

const RegisteredOp kUnchanged[] = {
    Unchanged("DeepCopy", "x: T -> y: T"),
    Unchanged("GuaranteeConst"),
    Unchanged("RefIdentity").With(TakesHandles).With(PassesRefs),
};

// The elements are zeros, whether or not that is asked for.
const RegisteredOp kEmpty = Op("Empty", "shape: int32 -> output: dtype")
                                .Optional("init", false)
                                .DecidedBy({"shape"})
                                .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
                                  HR_RETURN_IF_ERROR(c.RequireRank(0, 1));
                                  return c.SpelledShape(0);
                                })
                                .Cpu([](PrepareContext& c) -> Kernel {
                                  return [dtype = c.output_type(), count = c.output().num_elements()](RunContext& run) {
                                    FillElements(dtype, nullptr, run.output(), count);
                                    return absl::OkStatus();
                                  };
                                })
                                .NoGradient();

absl::StatusOr<Shape> InplaceShape(ShapeContext& c) {
  HR_RETURN_IF_ERROR(c.RequireMinRank(0, 1));
  HR_RETURN_IF_ERROR(c.RequireRank(1, 1));
  HR_RETURN_IF_ERROR(RequireShape(c, 2, Shape(c.input(0)).Set(0, c.input(1).dim(0))));
  return c.input(0);
}

// Only the result has the new rows: `x` stays as it is. Row numbers wrap around.
CompositeOp Inplace(const std::string& verb, DTypeSet types) {
  return {Op("Inplace" + verb, "x: T, i: int32, v: T -> y: T").Type("T", types).ShapeRule(InplaceShape),
          [verb](const Composition& c) {
            const Value rows = Build("FloorMod", {c.input(1), Maximum(At(ShapeOf(c.input(0)), 0), 1)});
            return BuildAll("TensorScatter" + verb, {c.input(0), ExpandDims(rows, 1), c.input(2)});
          }};
}

const CompositeOp kInplace[] = {Inplace("Update", kAllTypes), Inplace("Add", kNumbers), Inplace("Sub", kNumbers)};

const CompositeOp kAccumulateN(Op("AccumulateNV2", "inputs: N * T -> sum: T")
                                   .Type("T", kNumbers)
                                   .Required<Shape>("shape")
                                   .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
                                     HR_ASSIGN_OR_RETURN(const Shape shape, CommonShape(c, 0, c.num_inputs()));
                                     const std::optional<Shape> merged = Merge(shape, c.attr<Shape>("shape"));
                                     HR_REQUIRE(merged, "the inputs have shape ", shape, ", but attr 'shape' is ",
                                                c.attr<Shape>("shape"));
                                     return *merged;
                                   }),
                               [](const Composition& c) { return BuildAll("AddN", c.inputs()); });

absl::StatusOr<Shape> ParallelConcatShape(ShapeContext& c) {
  const auto& shape = c.attr<Shape>("shape");
  HR_REQUIRE(shape.known() && shape.rank() > 0 && shape[0] == c.num_inputs(), "attr 'shape' is ", shape,
             ", but must be known, and have a row for each of the ", c.num_inputs(), " values");
  for (int i = 0; i < c.num_inputs(); ++i) HR_RETURN_IF_ERROR(RequireShape(c, i, Shape(shape).Set(0, 1)));
  return shape;
}

const CompositeOp kParallelConcat(
    Op("ParallelConcat", "values: N * T -> output: T").Required<Shape>("shape").ShapeRule(ParallelConcatShape),
    [](const Composition& c) { return c.inputs().size() == 1 ? c.inputs() : Values{Concat(c.inputs(), 0)}; });

// The operands are dense tensors, of which many elements are said to be zero.
const RegisteredOp kSparseMatMul = Op("SparseMatMul", "a: Ta, b: Tb -> product: float32")
                                       .Type("Ta", {kFloat, kBfloat16}, kFloat)
                                       .Type("Tb", {kFloat, kBfloat16}, kFloat)
                                       .Optional("transpose_a", false)
                                       .Optional("transpose_b", false)
                                       .Optional("a_is_sparse", false)
                                       .Optional("b_is_sparse", false)
                                       .ShapesRule([](ShapeContext& c) { return ApplyRuleOf("MatMul", c); })
                                       .Lower([](Rewrite& r) {
                                         return BuildAll("MatMul", {Cast(r.input(0), kFloat), Cast(r.input(1), kFloat)},
                                                         AttrsNamed(r.node(), {"transpose_a", "transpose_b"}));
                                       });

}  // namespace
}  // namespace hr::ops
