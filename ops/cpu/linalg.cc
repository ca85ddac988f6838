#include "ops/cpu/linalg.h"

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>
#include <Eigen/LU>
#include <Eigen/QR>
#include <Eigen/SVD>
#include <algorithm>
#include <array>
#include <atomic>
#include <complex>
#include <functional>
#include <limits>
#include <new>
#include <optional>
#include <type_traits>
#include <vector>

#include "core/dispatch.h"
#include "core/elements.h"
#include "ops/cpu/odometer.h"

namespace hr::cpu {
namespace {

// Eigen is slow to compile, so all the work is done on these two types.
using RealMatrix = Eigen::MatrixXd;
using ComplexMatrix = Eigen::MatrixXcd;

constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

// A result that is left empty becomes NaN.
template <class Matrix>
using Results = std::array<Matrix, 3>;
// It takes one matrix of each input, and gives nothing if the first is singular.
template <class Matrix>
using Solver = std::function<std::optional<Results<Matrix>>(const Matrix& a, const Matrix& b)>;

// The matrices of an input or output, which are row-major where Eigen's are column-major.
template <class Matrix>
struct Batch {
  static constexpr DType kWide = kDTypeOf<typename Matrix::Scalar>;

  Matrix Load(const void* data, int64_t index) const {
    Matrix turned(columns, rows);
    FindConverter(dtype, kWide)(static_cast<const char*>(data) + index * bytes(), turned.data(), turned.size());
    return turned.transpose();
  }

  void Store(const Matrix& matrix, void* data, int64_t index) const {
    Matrix turned = matrix.transpose();
    if (turned.size() == 0) turned.setConstant(columns, rows, kNaN);
    FindConverter(kWide, dtype)(turned.data(), static_cast<char*>(data) + index * bytes(), rows * columns);
  }

  int64_t bytes() const { return rows * columns * SizeOf(dtype); }

  DType dtype;
  int64_t rows, columns;
};

template <class Matrix>
Kernel BatchKernel(const NodeContext& c, Solver<Matrix> solver) {
  const Shape left = c.input(0).Sub(0, -2), right = c.input(-1).Sub(0, -2);
  const Shape batch = Broadcast(left, right).value_or(left);
  const Ints left_strides = BroadcastStrides(left, batch.rank()), right_strides = BroadcastStrides(right, batch.rank());
  Axes<2> axes;
  for (int axis = 0; axis < batch.rank(); ++axis) axes.Add(batch[axis], {left_strides[axis], right_strides[axis]});

  std::vector<Batch<Matrix>> inputs(c.num_inputs()), outputs(c.num_outputs());
  for (int i = 0; i < c.num_inputs(); ++i) inputs[i] = {c.input_type(i), c.input(i)[-2], c.input(i)[-1]};
  for (int i = 0; i < c.num_outputs(); ++i)
    outputs[i] = {c.output_type(i), 1, c.output(i).num_elements() / axes.count()};
  const Dim cost = Dim(inputs[0].rows) * inputs[0].columns * inputs.back().columns + 2000;

  return [=, solver = std::move(solver)](RunContext& run) {
    std::atomic<bool> singular = false, out_of_memory = false;
    run.ParallelFor(axes.count(), cost.size(), [&](int64_t begin, int64_t end, int) {
      try {
        Odometer<2> at(axes, begin);
        for (int64_t index = begin; index < end; ++index, at.Next()) {
          const std::optional<Results<Matrix>> results =
              solver(inputs[0].Load(run.input(0), at.offset(0)),
                     inputs.size() > 1 ? inputs[1].Load(run.input(1), at.offset(1)) : Matrix());
          if (!results) singular = true;
          for (int i = 0; results && i < outputs.size(); ++i) outputs[i].Store((*results)[i], run.output(i), index);
        }
      } catch (const std::bad_alloc&) {
        out_of_memory = true;
      }
    });
    if (out_of_memory) return absl::ResourceExhaustedError("out of memory");
    return singular ? Invalid("the matrix is not invertible") : absl::OkStatus();
  };
}

// `solver` is a Solver for both types of matrix.
template <class Generic>
Kernel ForEachMatrix(const NodeContext& c, const Generic& solver) {
  return kComplexes.contains(c.input_type(0)) ? BatchKernel<ComplexMatrix>(c, solver)
                                              : BatchKernel<RealMatrix>(c, solver);
}

template <class Matrix>
Matrix Flipped(const Matrix& a, bool flip) {
  return flip ? Matrix(a.adjoint()) : a;
}

template <class Matrix>
std::optional<Results<Matrix>> Solve(const Matrix& a, const Matrix& b) {
  const Eigen::PartialPivLU<Matrix> lu(a);
  if (!(lu.matrixLU().diagonal().array().abs() > 0).all()) return std::nullopt;
  return Results<Matrix>{Matrix(lu.solve(b))};
}

// Numbers whose product is the determinant.
template <class Matrix>
Eigen::ArrayX<typename Matrix::Scalar> Pivots(const Matrix& a) {
  if (a.size() == 0) return {};
  const Eigen::PartialPivLU<Matrix> lu(a);
  Eigen::ArrayX<typename Matrix::Scalar> pivots = lu.matrixLU().diagonal();
  pivots[0] *= static_cast<double>(lu.permutationP().determinant());
  return pivots;
}

}  // namespace

Kernel CholeskyKernel(const NodeContext& c) {
  return ForEachMatrix(c, []<class Matrix>(const Matrix& a, const Matrix&) {
    const Eigen::LLT<Matrix> factors(a);
    Matrix lower = factors.matrixLLT();
    if (factors.info() != Eigen::Success) lower.fill(kNaN);
    return Results<Matrix>{lower.template triangularView<Eigen::Lower>()};
  });
}

Kernel InverseKernel(const NodeContext& c) {
  return ForEachMatrix(c, [flip = c.attr<bool>("adjoint")]<class Matrix>(const Matrix& a, const Matrix&) {
    return Solve<Matrix>(Flipped(a, flip), Matrix::Identity(a.rows(), a.rows()));
  });
}

Kernel DeterminantKernel(const NodeContext& c) {
  return ForEachMatrix(c, []<class Matrix>(const Matrix& a, const Matrix&) {
    // The partial products of a large matrix may overflow in double though the whole does not.
    using Scalar = typename Matrix::Scalar;
    std::conditional_t<kIsComplex<Scalar>, std::complex<long double>, long double> product = 1;
    for (const Scalar pivot : Pivots(a)) product *= pivot;
    return Results<Matrix>{Matrix::Constant(1, 1, static_cast<Scalar>(product))};
  });
}

Kernel LogDeterminantKernel(const NodeContext& c) {
  return ForEachMatrix(c, []<class Matrix>(const Matrix& a, const Matrix&) {
    const auto pivots = Pivots(a);
    return Results<Matrix>{Matrix::Constant(1, 1, pivots.sign().prod()),
                           Matrix::Constant(1, 1, pivots.abs().log().sum())};
  });
}

Kernel SolveKernel(const NodeContext& c) {
  return ForEachMatrix(
      c, [flip = c.attr<bool>("adjoint")](const auto& a, const auto& b) { return Solve(Flipped(a, flip), b); });
}

Kernel TriangularSolveKernel(const NodeContext& c) {
  const bool flip = c.attr<bool>("adjoint"), lower = c.attr<bool>("lower");
  return ForEachMatrix(c, [=]<class Matrix>(const Matrix& a, const Matrix& b) {
    const Matrix triangle = Flipped(a, flip);
    Matrix x = b;
    if (lower != flip) triangle.template triangularView<Eigen::Lower>().solveInPlace(x);
    if (lower == flip) triangle.template triangularView<Eigen::Upper>().solveInPlace(x);
    return Results<Matrix>{std::move(x)};
  });
}

Kernel EigenvectorKernel(const NodeContext& c) {
  return ForEachMatrix(c, [vectors = c.attr<bool>("compute_v")]<class Matrix>(const Matrix& a, const Matrix&) {
    const Eigen::SelfAdjointEigenSolver<Matrix> found(a, vectors ? Eigen::ComputeEigenvectors : Eigen::EigenvaluesOnly);
    if (found.info() != Eigen::Success) return Results<Matrix>();
    return Results<Matrix>{found.eigenvalues(), vectors ? found.eigenvectors() : Matrix()};
  });
}

Kernel SvdKernel(const NodeContext& c) {
  const bool vectors = c.attr<bool>("compute_uv"), full = c.attr<bool>("full_matrices");
  const int options = !vectors ? 0
                      : full   ? Eigen::ComputeFullU | Eigen::ComputeFullV
                               : Eigen::ComputeThinU | Eigen::ComputeThinV;
  return ForEachMatrix(c, [=]<class Matrix>(const Matrix& a, const Matrix&) -> Results<Matrix> {
    if (a.size() == 0) return {Matrix(), Matrix::Identity(a.rows(), a.rows()), Matrix::Identity(a.cols(), a.cols())};
    if (!a.allFinite()) return {};
    // The faster algorithm takes too long to compile for the rare complex matrix.
    using Svd = std::conditional_t<std::is_same_v<Matrix, RealMatrix>, Eigen::BDCSVD<Matrix>, Eigen::JacobiSVD<Matrix>>;
    // Options that are template arguments would have the whole algorithm compiled three times.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    const Svd svd(a, options);
#pragma GCC diagnostic pop
    return {svd.singularValues(), vectors ? svd.matrixU() : Matrix(), vectors ? svd.matrixV() : Matrix()};
  });
}

Kernel QrKernel(const NodeContext& c) {
  return ForEachMatrix(c, [inner = c.output()[-1]]<class Matrix>(const Matrix& a, const Matrix&) -> Results<Matrix> {
    Matrix q = Matrix::Identity(a.rows(), inner);
    if (a.size() == 0) return {std::move(q)};
    const Eigen::HouseholderQR<Matrix> qr(a);
    q.applyOnTheLeft(qr.householderQ());
    return {std::move(q), qr.matrixQR().topRows(inner).template triangularView<Eigen::Upper>()};
  });
}

}  // namespace hr::cpu
