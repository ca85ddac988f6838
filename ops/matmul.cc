// Products of matrices and of vectors.
#include "core/dispatch.h"
#include "ops/calculus.h"
#include "ops/common.h"
#include "ops/cpu/gemm.h"
#include "ops/cpu/rows.h"
#include "ops/gpu/primitives.h"

namespace hr::ops {
namespace {

// The attrs that say whether the operands are transposed.
struct Flags {
  const char* left;
  const char* right;
};
constexpr Flags kTransposes = {"transpose_a", "transpose_b"};
constexpr Flags kAdjoints = {"adj_x", "adj_y"};

constexpr int64_t kMostSlabs = 16;

absl::StatusOr<Shape> ProductShape(const NodeContext& c, Flags flags, const Shape& a, const Shape& b) {
  const bool flip_a = c.attr<bool>(flags.left), flip_b = c.attr<bool>(flags.right);
  HR_REQUIRE(a.dim(flip_a ? -2 : -1).CouldBe(b.dim(flip_b ? -1 : -2)), "inner dimensions differ: ", a,
             flip_a ? " transposed" : "", " x ", b, flip_b ? " transposed" : "");
  std::optional<Shape> shape = Broadcast(a.Sub(0, -2), b.Sub(0, -2));
  HR_REQUIRE(shape, "the batch dimensions of ", a, " and ", b, " cannot be broadcast together");
  return shape->Append(a.dim(flip_a ? -1 : -2)).Append(b.dim(flip_b ? -2 : -1));
}

// The gradient of weights is a small matrix of long sums. If those are cut into slabs, each thread reads only the rows
// of the batch that it has written. The count depends on the shapes alone, and so do the bits of the result.
int64_t CountSlabs(int64_t m, int64_t n, int64_t k, DType dtype) {
  constexpr int64_t kShortestSlab = 256, kMostElements = 256 << 10;
  int64_t slabs = kFloats.contains(dtype) ? kMostSlabs : 1;
  while (slabs > 1 && (k % slabs != 0 || k / slabs < std::max({kShortestSlab, m, n}) || slabs * m * n > kMostElements))
    slabs /= 2;
  return slabs;
}

// For a transposed matrix times a plain one.
absl::StatusOr<Kernel> MultiplyInSlabs(PrepareContext& c, int64_t m, int64_t n, int64_t k, int64_t slabs) {
  const int64_t depth = k / slabs, size = SizeOf(c.output_type());
  cpu::GemmLayout layout = {.products = {},
                            .rows = m,
                            .segments = {{0, depth}},
                            .left_step = m,
                            .right_matrices = slabs,
                            .right_matrix_stride = depth * n,
                            .right_row_stride = n,
                            .columns = n,
                            .output_stride = n};
  layout.row_starts.Add(m, {1});
  for (int64_t slab = 0; slab < slabs; ++slab) layout.products.push_back({slab * depth * m, slab, slab * m * n});
  HR_ASSIGN_OR_RETURN(cpu::Epilogue epilogue, cpu::Epilogue::Bind(c, n, /*use_finishers=*/false));
  Preparation::Of(c).program = nullptr;  // it is for the total
  HR_ASSIGN_OR_RETURN(cpu::Gemm gemm, cpu::Gemm::Prepare(c, std::move(layout)));
  const int64_t sums = c.Reserve(slabs * m * n * size);
  const auto add = cpu::FindRowKernels(cpu::Reduction::kSum, c.output_type()).combine;
  return [=, gemm = std::move(gemm), epilogue = std::move(epilogue)](RunContext& run) {
    gemm.Run(run, run.input(0), run.scratch(sums));
    run.ParallelFor(m, slabs * (2 + n / 2), [&](int64_t begin, int64_t end, int) {
      std::array<const void*, kMostSlabs> parts = {};
      for (int64_t slab = 0; slab < slabs; ++slab)
        parts[slab] = run.scratch<char>(sums) + (slab * m + begin) * n * size;
      add(parts.data(), slabs, run.output<char>() + begin * n * size, (end - begin) * n, 1);
      epilogue.Complete(run, begin * n, end - begin, n);
    });
    return absl::OkStatus();
  };
}

absl::StatusOr<Kernel> PrepareProduct(PrepareContext& c, Flags flags) {
  const Shape &a = c.input(0), &b = c.input(1), batch = c.output().Sub(0, -2);
  const bool flip_a = c.attr<bool>(flags.left), flip_b = c.attr<bool>(flags.right);
  if (QueueOf(c) != nullptr) return gpu::PrepareProduct(c, flip_a, flip_b);
  const int64_t m = c.output()[-2], n = c.output()[-1], k = a[flip_a ? -2 : -1];
  if (const int64_t slabs = flip_a && !flip_b && batch.rank() == 0 ? CountSlabs(m, n, k, c.output_type()) : 1;
      slabs > 1) {
    return MultiplyInSlabs(c, m, n, k, slabs);
  }
  cpu::GemmLayout layout = {.rows = m,
                            .segments = {{0, k}},
                            .right_matrices = b.Sub(0, -2).num_elements(),
                            .right_matrix_stride = k * n,
                            .right_row_stride = flip_b ? 1 : n,
                            .right_column_stride = flip_b ? k : 1,
                            .columns = n,
                            .output_stride = n};
  if (layout.right_matrices == 1 && !flip_a) {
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
  layout.left_step = flip_a ? m : 1;
  layout.row_starts.Add(layout.rows, {layout.left_step > 1 ? 1 : k});
  HR_ASSIGN_OR_RETURN(cpu::Gemm gemm, cpu::Gemm::Prepare(c, std::move(layout)));
  return [gemm = std::move(gemm)](RunContext& run) {
    gemm.Run(run, run.input(0), run.output());
    return absl::OkStatus();
  };
}

// Weights that a whole batch shares are best streamed past many rows at once, so their product is not split.
std::optional<Ints> BatchAxes(const NodeContext& c, int axis) {
  const int rows = c.output().rank() - 2;
  if (axis > rows || c.input(1).rank() == 2 || (axis == rows && c.attr<bool>(kAdjoints.left))) return std::nullopt;
  std::optional<Ints> axes = BroadcastAxes(c, axis);
  if (axes && axis == rows) axes->back() = -1;
  return axes;
}

Ints ProductAxes(const NodeContext& c, Flags flags, int axis) {
  const int left = c.input(0).rank(), right = c.input(1).rank(), from_end = axis - c.output().rank();
  if (from_end == -2) return {left - (c.attr<bool>(flags.left) ? 1 : 2), -1};
  if (from_end == -1) return {-1, right - (c.attr<bool>(flags.right) ? 2 : 1)};
  return {std::max(-1, left + from_end), std::max(-1, right + from_end)};
}

Op Product(std::string_view name, std::string_view signature, Flags flags) {
  return Op(name, signature).Optional(flags.left, false).Optional(flags.right, false);
}

Op Primitive(std::string_view name, std::string_view signature, Flags flags) {
  return Product(name, signature, flags)
      .Type("T", kNumbers)
      .HalvesInFloat()
      .With(TakesEpilogue)
      .With(Costs([flags](const NodeContext& c) {
        return 2 * c.output().num_elements() * c.input(0)[c.attr<bool>(flags.left) ? -2 : -1];
      }))
      .With(IndependentAlong([flags](const NodeContext& c, int axis) { return ProductAxes(c, flags, axis); }))
      .With(RunsOnGpuFor(gpu::kNumberTypes))
      .Cpu([flags](PrepareContext& c) { return PrepareProduct(c, flags); });
}

// The gradient of one operand of a product. `times` multiplies two tensors, each perhaps flipped as the op flips them.
Value OperandGradient(const GradContext& g, Flags flags, int input, Value other,
                      Value (*times)(Value, Value, bool, bool)) {
  const bool flip_a = g.attr<bool>(flags.left), flip_b = g.attr<bool>(flags.right);
  if (input == 0) return flip_a ? times(other, g.dy(), flip_b, true) : times(g.dy(), other, false, !flip_b);
  return flip_b ? times(g.dy(), other, true, flip_a) : times(other, g.dy(), !flip_a, false);
}

Value MatrixProduct(Value a, Value b, bool flip_a, bool flip_b) {
  return Build("MatMul", {a, b}, {{kTransposes.left, flip_a}, {kTransposes.right, flip_b}});
}

Grads MatMulGradient(const GradContext& g) {
  Grads grads(2);
  for (int i = 0; i < 2; ++i) {
    if (g.needs(i)) grads[i] = OperandGradient(g, kTransposes, i, Conj(g.input(1 - i)), MatrixProduct);
  }
  return grads;
}

const RegisteredOp kMatMul = Primitive("MatMul", "a: T, b: T -> product: T", kTransposes)
                                 .Gradient(MatMulGradient)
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
    Primitive("_BatchProduct", "x: T, y: T -> output: T", kAdjoints).ShapeRule(BatchShape).With(Splits(BatchAxes));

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

// Weights that a whole batch shares get their gradient from one product over all its rows.
Value SharedWeightsGradient(const GradContext& g, Value x) {
  const auto rows = [](Value batch, int64_t width) { return Reshape(batch, {-1, width}); };
  const bool flipped = g.attr<bool>(kAdjoints.right);
  const Shape& weights = g.input(1).shape();
  const Value left = rows(x, weights[flipped ? 1 : 0]), right = rows(g.dy(), weights[flipped ? 0 : 1]);
  return flipped ? MatrixProduct(Conj(right), left, true, false) : MatrixProduct(Conj(left), right, true, false);
}

Grads BatchGradient(const GradContext& g) {
  Grads grads(2);
  for (int i = 0; i < 2; ++i) {
    if (!g.needs(i)) continue;
    const Value x = g.input(i), other = Cast(g.input(1 - i), g.output().dtype());
    const bool shared =
        i == 1 && x.shape().rank() == 2 && x.shape().num_elements() > 0 && !g.attr<bool>(kAdjoints.left);
    const Value grad =
        shared ? SharedWeightsGradient(g, other) : OperandGradient(g, kAdjoints, i, other, AdjointProduct);
    const bool whole = shared || Absorbs(x.shape().Sub(0, -2), other.shape().Sub(0, -2));
    grads[i] = Cast(whole ? grad : Unbroadcast(grad, x), x.dtype());
  }
  return grads;
}

Op BatchMatMul(std::string_view name, std::string_view signature) {
  return Product(name, signature, kAdjoints).ShapeRule(BatchShape).Lower(AsBatchProduct).Gradient(BatchGradient);
}

const RegisteredOp kBatchMatMuls[] = {
    BatchMatMul("BatchMatMul", "x: T, y: T -> output: T").Type("T", kNumbers),
    BatchMatMul("BatchMatMulV2", "x: T, y: T -> output: T").Type("T", kNumbers),
    BatchMatMul("BatchMatMulV3", "x: Ta, y: Tb -> output: Tout")
        .Type("Ta", kNumbers)
        .Type("Tb", kNumbers)
        .Type("Tout", kNumbers),
};

template <class T>
Kernel CrossKernel(const NodeContext& c) {
  return [count = c.output().num_elements() / 3](RunContext& run) {
    run.ParallelFor(count, 10, [&](int64_t begin, int64_t end, int) {
      for (int64_t i = 3 * begin; i < 3 * end; i += 3) {
        const T *a = run.input<T>(0) + i, *b = run.input<T>(1) + i;
        for (int k = 0; k < 3; ++k)
          run.output<T>()[i + k] = a[(k + 1) % 3] * b[(k + 2) % 3] - a[(k + 2) % 3] * b[(k + 1) % 3];
      }
    });
    return absl::OkStatus();
  };
}

const RegisteredOp kCross =
    Op("Cross", "a: T, b: T -> product: T")
        .Type("T", kReals)
        .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
          HR_ASSIGN_OR_RETURN(Shape shape, CommonShape(c, 0, 2));
          HR_REQUIRE(shape.rank() != 0 && shape.dim(-1).CouldBe(3), "the last axis must have size 3, but the shape is ",
                     shape);
          return shape.Set(-1, 3);
        })
        .HalvesInFloat()
        .Cpu([](PrepareContext& c) {
          return Dispatch<RealTypes>(c.output_type(), [&]<class T>() { return CrossKernel<T>(c); });
        })
        .Gradient([](const GradContext& g) {
          return Grads{Build("Cross", {g.input(1), g.dy()}), Build("Cross", {g.dy(), g.input(0)})};
        });

}  // namespace
}  // namespace hr::ops
