// Matrix products.
#include "ops/common.h"
#include "ops/cpu/copy.h"
#include "ops/cpu/gemm.h"

namespace hr::ops {
namespace {

// The attrs that say whether the operands are transposed.
struct Flags {
  const char* left;
  const char* right;
};
constexpr Flags kTransposes = {"transpose_a", "transpose_b"};
constexpr Flags kAdjoints = {"adj_x", "adj_y"};

absl::StatusOr<Shape> ProductShape(const NodeContext& c, Flags flags, const Shape& a, const Shape& b) {
  const bool flip_a = c.attr<bool>(flags.left), flip_b = c.attr<bool>(flags.right);
  HR_REQUIRE(a.dim(flip_a ? -2 : -1).CouldBe(b.dim(flip_b ? -1 : -2)), "inner dimensions differ: ", a,
             flip_a ? " transposed" : "", " x ", b, flip_b ? " transposed" : "");
  std::optional<Shape> shape = Broadcast(a.Sub(0, -2), b.Sub(0, -2));
  HR_REQUIRE(shape, "the batch dimensions of ", a, " and ", b, " cannot be broadcast together");
  return shape->Append(a.dim(flip_a ? -1 : -2)).Append(b.dim(flip_b ? -2 : -1));
}

absl::StatusOr<Kernel> PrepareProduct(PrepareContext& c, Flags flags) {
  const Shape &a = c.input(0), &b = c.input(1), batch = c.output().Sub(0, -2);
  const bool flip_a = c.attr<bool>(flags.left), flip_b = c.attr<bool>(flags.right);
  const int64_t m = c.output()[-2], n = c.output()[-1], k = a[flip_a ? -2 : -1];
  cpu::GemmLayout layout = {.rows = m,
                            .segments = {{0, k}},
                            .right_matrices = b.Sub(0, -2).num_elements(),
                            .right_matrix_stride = k * n,
                            .right_row_stride = flip_b ? 1 : n,
                            .right_column_stride = flip_b ? k : 1,
                            .columns = n,
                            .output_stride = n};
  if (layout.right_matrices == 1) {
    layout.rows *= batch.num_elements();
  } else {
    cpu::Axes<2> axes;
    const Ints left = BroadcastStrides(a.Sub(0, -2), batch.rank()),
               right = BroadcastStrides(b.Sub(0, -2), batch.rank());
    for (int axis = 0; axis < batch.rank(); ++axis) axes.Add(batch[axis], {left[axis] * m * k, right[axis]});
    layout.products.clear();
    cpu::Odometer<2> at(axes, 0);
    for (int64_t i = 0; i < axes.count(); ++i, at.Next())
      layout.products.push_back({at.offset(0), at.offset(1), i * m * n});
  }
  layout.row_starts.Add(layout.rows, {k});
  HR_ASSIGN_OR_RETURN(cpu::Gemm gemm, cpu::Gemm::Prepare(c, std::move(layout)));

  if (!flip_a) {
    return [gemm = std::move(gemm)](RunContext& run) {
      gemm.Run(run, run.input(0), run.output());
      return absl::OkStatus();
    };
  }
  // The kernel reads along the rows of the left operand, so a transposed one is turned first.
  const cpu::StridedCopy turn(c.input_type(0), {a.Sub(0, -2).num_elements(), m, k}, {{m * k, 1, m}}, {{m * k, k, 1}});
  const int64_t turned = c.Reserve(a.num_elements() * SizeOf(c.input_type(0)));
  return [=, gemm = std::move(gemm)](RunContext& run) {
    turn.Run(run, run.input(0), run.scratch(turned));
    gemm.Run(run, run.scratch(turned), run.output());
    return absl::OkStatus();
  };
}

Op Product(std::string_view name, std::string_view signature, Flags flags) {
  return Op(name, signature).Optional(flags.left, false).Optional(flags.right, false);
}

Op Primitive(std::string_view name, std::string_view signature, Flags flags) {
  return Product(name, signature, flags)
      .Type("T", kNumbers)
      .HalvesInFloat()
      .With(TakesEpilogue)
      .Cpu([flags](PrepareContext& c) { return PrepareProduct(c, flags); });
}

const RegisteredOp kMatMul = Primitive("MatMul", "a: T, b: T -> product: T", kTransposes)
                                 .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
                                   HR_ASSIGN_OR_RETURN(const Shape a, c.WithRank(0, 2));
                                   HR_ASSIGN_OR_RETURN(const Shape b, c.WithRank(1, 2));
                                   return ProductShape(c, kTransposes, a, b);
                                 });

absl::StatusOr<Shape> BatchShape(ShapeContext& c) {
  HR_RETURN_IF_ERROR(c.RequireMinRank(0, 2));
  HR_RETURN_IF_ERROR(c.RequireMinRank(1, 2));
  return ProductShape(c, kAdjoints, c.input(0), c.input(1));
}

// Its flags only transpose.
const RegisteredOp kBatchProduct =
    Primitive("_BatchProduct", "x: T, y: T -> output: T", kAdjoints).ShapeRule(BatchShape);

Values AsBatchProduct(Rewrite& r) {
  const DType dtype = r.node().output().dtype();
  Values inputs;
  Attrs attrs;
  for (const char* flag : {kAdjoints.left, kAdjoints.right}) {
    const Value input = r.Add("Cast", {r.input(std::ssize(inputs))}, {{"DstT", dtype}});
    inputs.push_back(r.attr<bool>(flag) && kComplexes.contains(dtype) ? r.Add("Conj", {input}) : input);
    attrs[flag] = r.attr<bool>(flag);
  }
  return {r.Add("_BatchProduct", std::move(inputs), std::move(attrs))};
}

Op BatchMatMul(std::string_view name, std::string_view signature) {
  return Product(name, signature, kAdjoints).ShapeRule(BatchShape).Lower(AsBatchProduct);
}

const RegisteredOp kBatchMatMuls[] = {
    BatchMatMul("BatchMatMul", "x: T, y: T -> output: T").Type("T", kNumbers),
    BatchMatMul("BatchMatMulV2", "x: T, y: T -> output: T").Type("T", kNumbers),
    BatchMatMul("BatchMatMulV3", "x: Ta, y: Tb -> output: Tout")
        .Type("Ta", kNumbers)
        .Type("Tb", kNumbers)
        .Type("Tout", kNumbers),
};

}  // namespace
}  // namespace hr::ops
