// Arithmetic between a sparse tensor and a dense one.
#include <algorithm>
#include <optional>
#include <string>
#include <string_view>

#include "absl/strings/str_join.h"
#include "core/dispatch.h"
#include "ops/indices.h"
#include "ops/shape_math.h"
#include "ops/sparse.h"

namespace hr::ops {
namespace {

absl::StatusOr<Shape> ProductShape(ShapeContext& c) {
  HR_ASSIGN_OR_RETURN(const SparseSizes sizes, CheckSparse(c));
  HR_REQUIRE(sizes.rank.CouldBe(2), "'a' must be a matrix, but has rank ", sizes.rank);
  HR_ASSIGN_OR_RETURN(Shape a, c.SpelledShape(2));
  HR_ASSIGN_OR_RETURN(Shape b, c.WithRank(3, 2));
  if (c.attr<bool>("adjoint_a")) a = {a.dim(1), a.dim(0)};
  if (c.attr<bool>("adjoint_b")) b = {b.dim(1), b.dim(0)};
  HR_REQUIRE(a.dim(1).CouldBe(b.dim(0)), "inner dimensions differ: ", a, " x ", b);
  return Shape({a.dim(0), b.dim(1)});
}

// Threads share out the columns, so that each sum keeps the order of the entries.
template <class T>
Kernel ProductKernel(const NodeContext& c) {
  constexpr int64_t kBlock = 64;
  return [count = c.input(1)[0], index_type = c.input_type(0), a = Shape(KnownInts(c, 2)), rows = c.output()[0],
          width = c.output()[1], flip = c.attr<bool>("adjoint_a") ? 1 : 0](RunContext& run) {
    const Ints indices = ReadInts(run, 0, index_type, 2 * count);
    HR_RETURN_IF_ERROR(CheckIndices(indices.data(), count, a));
    std::fill_n(run.output<T>(), rows * width, T(0));
    run.ParallelFor((width + kBlock - 1) / kBlock, count * kBlock, [&](int64_t begin, int64_t end, int) {
      const int64_t first = begin * kBlock, last = std::min(end * kBlock, width);
      for (int64_t i = 0; i < count; ++i) {
        const T factor = run.input<T>(1)[i];
        const T* __restrict from = run.input<T>(3) + indices[2 * i + 1 - flip] * width;
        T* __restrict to = run.output<T>() + indices[2 * i + flip] * width;
        for (int64_t column = first; column < last; ++column) to[column] += factor * from[column];
      }
    });
    return absl::OkStatus();
  };
}

Value Adjoint(Value matrix) { return Conj(Transpose(matrix, {1, 0})); }

Grads ProductGradient(const GradContext& g) {
  const bool adjoint_a = g.attr<bool>("adjoint_a"), adjoint_b = g.attr<bool>("adjoint_b");
  const Value b = adjoint_b ? Adjoint(g.input(3)) : g.input(3);
  const Value rows = ColumnOf(g.input(0), adjoint_a ? 1 : 0), columns = ColumnOf(g.input(0), adjoint_a ? 0 : 1);
  const Value da = Sum(Gather(g.dy(), rows) * Conj(Gather(b, columns)), 1);
  const Value db =
      Build("SparseTensorDenseMatMul", {g.input(0), g.input(1), g.input(2), g.dy()}, {{"adjoint_a", !adjoint_a}});
  return {{}, adjoint_a ? Conj(da) : da, {}, adjoint_b ? Adjoint(db) : db};
}

// The kernel takes `b` as it is, and only transposes `a`.
bool NeedsAdjoints(const Node& node) {
  return node.attr<bool>("adjoint_b") || (node.attr<bool>("adjoint_a") && kComplexes.contains(node.output().dtype()));
}

Values WithoutAdjoints(Rewrite& r) {
  const Value b = r.attr<bool>("adjoint_b") ? Adjoint(r.input(3)) : r.input(3);
  if (!r.attr<bool>("adjoint_a")) return {Build("SparseTensorDenseMatMul", {r.input(0), r.input(1), r.input(2), b})};
  const auto reversed = [](Value x, int axis) { return Build("ReverseV2", {x, {axis}}); };
  return {Build("SparseTensorDenseMatMul", {reversed(r.input(0), 1), Conj(r.input(1)), reversed(r.input(2), 0), b})};
}

const RegisteredOp kSparseTensorDenseMatMul =
    Op("SparseTensorDenseMatMul", "a_indices: Tindices, a_values: T, a_shape: int64, b: T -> product: T")
        .Type("T", kInexact | kIndexTypes)
        .Type("Tindices", kIndexTypes, kInt64)
        .Optional("adjoint_a", false)
        .Optional("adjoint_b", false)
        .DecidedBy({"a_shape"})
        .ShapeRule(ProductShape)
        .HalvesInFloat()
        .LowerIf(NeedsAdjoints, WithoutAdjoints)
        .Cpu([](PrepareContext& c) {
          return Dispatch<Joined<FloatTypes, ComplexTypes, IndexTypes>>(c.output_type(),
                                                                        [&]<class T>() { return ProductKernel<T>(c); });
        })
        .Gradient(ProductGradient);

template <class T>
Kernel SumKernel(const NodeContext& c) {
  return [shape = c.output(), count = c.input(1)[0], index_type = c.input_type(0)](RunContext& run) {
    const Ints indices = ReadInts(run, 0, index_type, count * shape.rank());
    HR_RETURN_IF_ERROR(CheckIndices(indices.data(), count, shape));
    std::copy_n(run.input<T>(3), shape.num_elements(), run.output<T>());
    for (int64_t i = 0; i < count; ++i) run.output<T>()[SliceNumber(indices.data(), i, shape)] += run.input<T>(1)[i];
    return absl::OkStatus();
  };
}

const RegisteredOp kSparseTensorDenseAdd =
    Op("SparseTensorDenseAdd", "a_indices: Tindices, a_values: T, a_shape: Tindices, b: T -> output: T")
        .Type("T", kNumbers)
        .Type("Tindices", kIndexTypes)
        .DecidedBy({"a_shape"})
        .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
          HR_RETURN_IF_ERROR(CheckSparse(c).status());
          HR_ASSIGN_OR_RETURN(const Shape a, c.SpelledShape(2));
          const std::optional<Shape> shape = Merge(a, c.input(3));
          HR_REQUIRE(shape, "the shapes differ: ", a, " and ", c.input(3));
          return *shape;
        })
        .HalvesInFloat()
        .Cpu([](PrepareContext& c) {
          return Dispatch<NumberTypes>(c.output_type(), [&]<class T>() { return SumKernel<T>(c); });
        })
        .Gradient([](const GradContext& g) { return Grads{{}, Build("GatherNd", {g.dy(), g.input(0)}), {}, g.dy()}; });

// The dense operand is broadcast to the sparse one's shape, and only meets its entries.
Op AtEntries(std::string_view name) {
  return Op(name, "sp_indices: int64, sp_values: T, sp_shape: int64, dense: T -> output: T")
      .Type("T", kNumbers)
      .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
        HR_ASSIGN_OR_RETURN(const SparseSizes sizes, CheckSparse(c));
        return Shape({sizes.count});
      });
}

absl::StatusOr<Kernel> PrepareDenseAtEntries(PrepareContext& c) {
  return [x = Sparse(c), dense = c.input(3)](RunContext& run) {
    const auto fits = [](int64_t size, int64_t wanted) { return size == wanted || size == 1; };
    HR_REQUIRE(dense.rank() <= x.rank() && std::ranges::equal(dense.sizes(), x.shape(run).last(dense.rank()), fits),
               "cannot broadcast ", dense, " to the sparse shape [", absl::StrJoin(x.shape(run), ", "), "]");
    HR_RETURN_IF_ERROR(x.CheckBounds(run));
    const int64_t size = SizeOf(x.dtype());
    for (int64_t i = 0; i < x.count(); ++i) {
      const Index index = x.index(run, i).last(dense.rank());
      int64_t place = 0;
      for (int axis = 0; axis < dense.rank(); ++axis) place = place * dense[axis] + (dense[axis] > 1 ? index[axis] : 0);
      CopyElements(x.dtype(), run.input<char>(3) + place * size, run.output<char>() + i * size, 1);
    }
    return absl::OkStatus();
  };
}

const RegisteredOp kDenseAtEntries = AtEntries("_DenseAtEntries").Cpu(PrepareDenseAtEntries);

// `partials` takes the two operands at the entries, and gives their gradients there.
Op Combining(std::string_view name, Value (*combine)(const Operand&, const Operand&),
             Values (*partials)(Value dy, Value x, Value y)) {
  return AtEntries(name)
      .Lower([combine](Rewrite& r) { return Values{combine(r.input(1), Build("_DenseAtEntries", r.node().inputs()))}; })
      .Gradient([partials](const GradContext& g) {
        const Value shape = ShapeOf(g.input(3)), flat = Flat(g.input(3));
        const Value zeros = Build("Fill", {ShapeOf(g.input(1)), 0});
        const Value places = Build("SparseDenseCwiseAdd", {g.input(0), zeros, g.input(2), Places(shape)});
        const Values grads = partials(g.dy(), Conj(g.input(1)), Conj(Gather(flat, places)));
        return Grads{{}, grads[0], {}, Reshape(BackToRows(grads[1], places, flat), shape)};
      });
}

const RegisteredOp kPointwise[] = {
    Combining("SparseDenseCwiseAdd", hr::operator+, [](Value dy, Value, Value) { return Values{dy, dy}; }),
    Combining("SparseDenseCwiseMul", hr::operator*, [](Value dy, Value x, Value y) { return Values{dy * y, dy * x}; }),
    Combining("SparseDenseCwiseDiv", hr::operator/,
              [](Value dy, Value x, Value y) { return Values{dy / y, -dy * (x / y / y)}; }),
};

}  // namespace
}  // namespace hr::ops
