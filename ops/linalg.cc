// Dense linear algebra on the last two axes. Those before them are batch axes.
#include "ops/cpu/linalg.h"

#include <cstdlib>

#include "core/dispatch.h"
#include "ops/calculus.h"
#include "ops/common.h"

namespace hr::ops {
namespace {

// The notation of the gradients, which serves any rank. To transpose is also to conjugate.
Value Times(Value a, Value b) { return AdjointProduct(a, b); }
Value TransposedTimes(Value a, Value b) { return AdjointProduct(a, b, true, false); }
Value TimesTransposed(Value a, Value b) { return AdjointProduct(a, b, false, true); }
Value Transposed(Value a) { return Conj(Build("Einsum", {a}, {{"equation", std::string("...ij->...ji")}})); }
Value AsRow(Value vector) { return ExpandDims(vector, -2); }
Value AsColumn(Value vector) { return ExpandDims(vector, -1); }
Value Lower(Value a) { return Build("MatrixBandPart", {a, -1, 0}); }
Value Upper(Value a) { return Build("MatrixBandPart", {a, 0, -1}); }
Value LowerWithHalfDiagonal(Value a) { return Lower(a) - 0.5 * Build("MatrixBandPart", {a, 0, 0}); }
Value OrZero(const Operand& x, Value divisor) { return Build("DivNoNan", {x, divisor}); }

// The columns before `place`, and the rest.
std::pair<Value, Value> SplitColumns(Value a, Value place) {
  const Value bound = Stack({0, place});
  const auto slice = [&](const char* open) {
    return Build("StridedSlice", {a, bound, bound, {1, 1}}, {{"ellipsis_mask", int64_t{1}}, {open, int64_t{2}}});
  };
  return {slice("begin_mask"), slice("end_mask")};
}

Op OnMatrices(std::string_view name, std::string_view signature, Kernel (*kernel)(const NodeContext&)) {
  return Op(name, signature).Type("T", kInexact).HalvesInFloat().Cpu(kernel);
}

absl::StatusOr<Shape> SquareShape(ShapeContext& c) {
  HR_RETURN_IF_ERROR(c.RequireMinRank(0, 2));
  const Dim rows = c.input(0).dim(-2), columns = c.input(0).dim(-1);
  HR_REQUIRE(rows.CouldBe(columns), "the matrices must be square, but have shape ", c.input(0));
  return c.input(0).Sub(0, -2).Append({rows.Or(columns), rows.Or(columns)});
}

// As in TensorFlow, the gradient is that of a symmetric matrix, though only its lower triangle is read.
Grads CholeskyGradient(const GradContext& g) {
  const auto solve = [&](Value b) { return Build("MatrixTriangularSolve", {g.output(), b}, {{"adjoint", true}}); };
  const Value half = solve(Transposed(solve(0.5 * LowerWithHalfDiagonal(TransposedTimes(g.output(), g.dy())))));
  return {half + Transposed(half)};
}

const RegisteredOp kCholesky = OnMatrices("Cholesky", "input: T -> output: T", cpu::CholeskyKernel)
                                   .ShapeRule(SquareShape)
                                   .Gradient(CholeskyGradient);

const RegisteredOp kMatrixInverse = OnMatrices("MatrixInverse", "input: T -> output: T", cpu::InverseKernel)
                                        .Optional("adjoint", false)
                                        .ShapeRule(SquareShape)
                                        .Gradient([](const GradContext& g) {
                                          const bool flip = g.attr<bool>("adjoint");
                                          const Value right = AdjointProduct(g.dy(), g.output(), flip, !flip);
                                          return Grads{-AdjointProduct(g.output(), right, !flip)};
                                        });

// `weight` gives the gradient of the determinant's logarithm.
Op Determinant(std::string_view name, std::string_view signature, Kernel (*kernel)(const NodeContext&),
               Value (*weight)(const GradContext&)) {
  return OnMatrices(name, signature, kernel)
      .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
        HR_ASSIGN_OR_RETURN(const Shape shape, SquareShape(c));
        return shape.Sub(0, -2);
      })
      .Gradient([weight](const GradContext& g) {
        return Grads{AsColumn(AsColumn(weight(g))) * Build("MatrixInverse", {g.input(0)}, {{"adjoint", true}})};
      });
}

// A complex sign turns with the logarithm's imaginary part.
Value LogDeterminantWeight(const GradContext& g) {
  const DType dtype = g.output().dtype();
  if (!kComplexes.contains(dtype)) return g.dy(1);
  return Build("Complex", {RealPart(g.dy(1)), ImaginaryPart(g.dy(0) * Conj(g.output(0)))}, {{"Tout", dtype}});
}

const RegisteredOp kDeterminants[] = {
    Determinant("MatrixDeterminant", "input: T -> output: T", cpu::DeterminantKernel,
                [](const GradContext& g) { return g.dy() * Conj(g.output()); }),
    Determinant("LogMatrixDeterminant", "input: T -> sign: T, log_abs_determinant: T", cpu::LogDeterminantKernel,
                LogDeterminantWeight),
};

absl::StatusOr<Shape> SolutionShape(ShapeContext& c) {
  HR_ASSIGN_OR_RETURN(const Shape matrix, SquareShape(c));
  HR_RETURN_IF_ERROR(c.RequireMinRank(1, 2));
  const Shape& rhs = c.input(1);
  std::optional<Shape> batch = Broadcast(matrix.Sub(0, -2), rhs.Sub(0, -2));
  HR_REQUIRE(batch && matrix.dim(-1).CouldBe(rhs.dim(-2)), "a matrix of shape ", c.input(0),
             " does not fit a right-hand side of shape ", rhs);
  return batch->Append({matrix.dim(-1).Or(rhs.dim(-2)), rhs.dim(-1)});
}

Grads SolutionGradient(const GradContext& g) {
  const bool flip = g.attr<bool>("adjoint"), triangular = g.node().op_name() == "MatrixTriangularSolve";
  Attrs attrs = {{"adjoint", !flip}};
  if (triangular) attrs["lower"] = g.attr<bool>("lower");
  const Value of_rhs = Build(g.node().op_name(), {g.input(0), g.dy()}, attrs);
  Value of_matrix = -(flip ? TimesTransposed(g.output(), of_rhs) : TimesTransposed(of_rhs, g.output()));
  if (triangular) of_matrix = g.attr<bool>("lower") ? Lower(of_matrix) : Upper(of_matrix);
  return {Unbroadcast(of_matrix, g.input(0)), Unbroadcast(of_rhs, g.input(1))};
}

Op Solving(std::string_view name, Kernel (*kernel)(const NodeContext&)) {
  return OnMatrices(name, "matrix: T, rhs: T -> output: T", kernel)
      .Optional("adjoint", false)
      .ShapeRule(SolutionShape)
      .Gradient(SolutionGradient);
}

const RegisteredOp kMatrixSolve = Solving("MatrixSolve", cpu::SolveKernel);
const RegisteredOp kMatrixTriangularSolve =
    Solving("MatrixTriangularSolve", cpu::TriangularSolveKernel).Optional("lower", true);

bool IsComplex(const GradContext& g) { return kComplexes.contains(g.input(0).dtype()); }

// Each is defined only up to a phase.
Grads RefuseComplexVectors() { return {Fault(absl::UnimplementedError("it is not defined for complex vectors"))}; }

// Vectors of equal values have no gradient with respect to each other, and get 0.
Value OverGaps(Value a, Value values) { return OrZero(a, AsRow(values) - AsColumn(values)); }

Grads EigenGradient(const GradContext& g) {
  const bool has_vectors = g.attr<bool>("compute_v");
  if (has_vectors && g.grad(1) && IsComplex(g)) return RefuseComplexVectors();
  const Value v = has_vectors ? g.output(1) : BuildAll("SelfAdjointEigV2", {g.input(0)})[1];
  Value middle = Build("MatrixDiag", {g.dy(0)});
  if (has_vectors && g.grad(1)) middle = middle + OverGaps(TransposedTimes(v, g.dy(1)), g.output(0));
  const Value whole = Times(v, TimesTransposed(middle, v));
  return {LowerWithHalfDiagonal(whole + Transposed(whole))};  // only the lower triangle is read
}

const RegisteredOp kSelfAdjointEigV2 = OnMatrices("SelfAdjointEigV2", "input: T -> e: T, v: T", cpu::EigenvectorKernel)
                                           .Optional("compute_v", true)
                                           .ShapesRule([](ShapeContext& c) -> absl::Status {
                                             HR_ASSIGN_OR_RETURN(const Shape shape, SquareShape(c));
                                             c.set_output(0, shape.Sub(0, -1));
                                             c.set_output(1, c.attr<bool>("compute_v") ? shape : Shape({0}));
                                             return absl::OkStatus();
                                           })
                                           .Gradient(EigenGradient);

// The sizes of an input that need not be square.
struct Rectangles {
  explicit Rectangles(const Shape& shape)
      : batch(shape.Sub(0, -2)),
        rows(shape.dim(-2)),
        columns(shape.dim(-1)),
        least(std::min(rows.size(), columns.size())) {}

  Shape Of(const Shape& item) const { return Shape(batch).Append(item); }

  Shape batch;
  Dim rows, columns, least;
};

// With full_matrices, the columns that are added to complete a basis are any of many.
Grads RefuseFullMatrices(const GradContext& g) {
  return {Fault(absl::UnimplementedError(
      absl::StrCat("with full_matrices, it is not defined for the shape ", g.input(0).shape())))};
}

// The singular vectors of one side, with their gradient.
struct Basis {
  Basis(const GradContext& g, int output) : vectors(g.output(output)), grad(g.dy(output)) {
    if (!g.attr<bool>("full_matrices")) return;
    // A single added column is decided by the others, so its gradient goes to them.
    const Value count = At(ShapeOf(g.output(0)), -1);
    const auto [own, added] = SplitColumns(vectors, count);
    const auto [of_own, of_added] = SplitColumns(grad, count);
    vectors = own;
    grad = of_own - Times(added, TransposedTimes(of_added, own));
  }

  // The gradient of the matrix times the other side's vectors, as far as it comes from this side.
  Value Pull(Value s) const {
    const Value inside = TransposedTimes(vectors, grad);
    const Value turn = OverGaps(inside - Transposed(inside), Square(s)) * AsRow(s);
    return Times(vectors, turn) + OrZero(grad - Times(vectors, inside), AsRow(s));
  }

  Value vectors, grad;
};

Grads SvdGradient(const GradContext& g) {
  const bool has_vectors = g.attr<bool>("compute_uv"), full = g.attr<bool>("full_matrices");
  if (!has_vectors || (!g.grad(1) && !g.grad(2))) {
    const Values thin =
        has_vectors && !full ? Values{g.output(0), g.output(1), g.output(2)} : BuildAll("Svd", {g.input(0)});
    const Value ds = IsComplex(g) ? 0.5 * (g.dy(0) + Conj(g.dy(0))) : g.dy(0);  // the values are real
    return {TimesTransposed(thin[1] * AsRow(ds), thin[2])};
  }
  if (IsComplex(g)) return RefuseComplexVectors();
  const Rectangles shape(g.input(0).shape());
  if (full && (!shape.least.known() || std::abs(shape.rows.size() - shape.columns.size()) > 1))
    return RefuseFullMatrices(g);
  const Basis u(g, 1), v(g, 2);
  const Value s = g.output(0);
  return {TimesTransposed(u.vectors * AsRow(g.dy(0)) + u.Pull(s), v.vectors) + TimesTransposed(u.vectors, v.Pull(s))};
}

const RegisteredOp kSvd = OnMatrices("Svd", "input: T -> s: T, u: T, v: T", cpu::SvdKernel)
                              .Optional("compute_uv", true)
                              .Optional("full_matrices", false)
                              .ShapesRule([](ShapeContext& c) -> absl::Status {
                                HR_RETURN_IF_ERROR(c.RequireMinRank(0, 2));
                                const Rectangles a(c.input(0));
                                c.set_output(0, a.Of({a.least}));
                                for (const auto& [output, size] : {std::pair(1, a.rows), {2, a.columns}}) {
                                  const Shape vectors = a.Of({size, c.attr<bool>("full_matrices") ? size : a.least});
                                  c.set_output(output, c.attr<bool>("compute_uv") ? vectors : Shape({0}));
                                }
                                return absl::OkStatus();
                              })
                              .Gradient(SvdGradient);

// Q is decided by the first columns, as many as R has rows. Any others only go into the rest of R.
Grads QrGradient(const GradContext& g) {
  if (IsComplex(g)) return RefuseComplexVectors();
  const Rectangles shape(g.input(0).shape());
  if (g.attr<bool>("full_matrices") && (!shape.least.known() || shape.rows.size() > shape.columns.size()))
    return RefuseFullMatrices(g);
  const Value q = g.output(0), count = At(ShapeOf(q), -1), r = SplitColumns(g.output(1), count).first;
  const auto [dr, of_rest] = SplitColumns(g.dy(1), count);
  const Value dq = g.dy(0) + TimesTransposed(SplitColumns(g.input(0), count).second, of_rest);
  const Value half = LowerWithHalfDiagonal(TimesTransposed(r, dr) - TransposedTimes(dq, q));
  const Value right = Transposed(dq + Times(q, half + Transposed(half)));
  return {Concat({Transposed(Build("MatrixTriangularSolve", {r, right}, {{"lower", false}})), Times(q, of_rest)}, -1)};
}

const RegisteredOp kQr = OnMatrices("Qr", "input: T -> q: T, r: T", cpu::QrKernel)
                             .Optional("full_matrices", false)
                             .ShapesRule([](ShapeContext& c) -> absl::Status {
                               HR_RETURN_IF_ERROR(c.RequireMinRank(0, 2));
                               const Rectangles a(c.input(0));
                               const Dim inner = c.attr<bool>("full_matrices") ? a.rows : a.least;
                               c.set_output(0, a.Of({a.rows, inner}));
                               c.set_output(1, a.Of({inner, a.columns}));
                               return absl::OkStatus();
                             })
                             .Gradient(QrGradient);

}  // namespace
}  // namespace hr::ops
