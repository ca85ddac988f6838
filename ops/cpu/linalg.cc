#include "ops/cpu/linalg.h"

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>
#include <Eigen/LU>
#include <Eigen/QR>
#include <Eigen/SVD>
#include <algorithm>
#include <array>
#include <atomic>
#include <functional>
#include <limits>
#include <new>
#include <optional>
#include <vector>

#include "core/elements.h"
#include "ops/cpu/odometer.h"

namespace hr::cpu {
namespace {

// Eigen is slow to compile, so all the work is done on this one type.
using Matrix = Eigen::MatrixXd;

constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

// A result that is left empty becomes NaN.
using Results = std::array<Matrix, 3>;
// It takes one matrix of each input, and gives nothing if the first is singular.
using Solver = std::function<std::optional<Results>(const Matrix& a, const Matrix& b)>;

// The matrices of an input or output, which are row-major where Eigen's are column-major.
struct Batch {
  Matrix Load(const void* data, int64_t index) const {
    Matrix turned(columns, rows);
    FindConverter(dtype, kDouble)(static_cast<const char*>(data) + index * bytes(), turned.data(), turned.size());
    return turned.transpose();
  }

  void Store(const Matrix& matrix, void* data, int64_t index) const {
    Matrix turned = matrix.transpose();
    if (turned.size() == 0) turned.setConstant(columns, rows, kNaN);
    FindConverter(kDouble, dtype)(turned.data(), static_cast<char*>(data) + index * bytes(), rows * columns);
  }

  int64_t bytes() const { return rows * columns * SizeOf(dtype); }

  DType dtype;
  int64_t rows, columns;
};

Kernel ForEachMatrix(const NodeContext& c, Solver solver) {
  const Shape left = c.input(0).Sub(0, -2), right = c.input(-1).Sub(0, -2);
  const Shape batch = Broadcast(left, right).value_or(left);
  const Ints left_strides = BroadcastStrides(left, batch.rank()), right_strides = BroadcastStrides(right, batch.rank());
  Axes<2> axes;
  for (int axis = 0; axis < batch.rank(); ++axis) axes.Add(batch[axis], {left_strides[axis], right_strides[axis]});

  std::vector<Batch> inputs(c.num_inputs()), outputs(c.num_outputs());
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
          const std::optional<Results> results =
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

Matrix Scalar(double x) { return Matrix::Constant(1, 1, x); }
Matrix Identity(int64_t rows, int64_t columns) { return Matrix::Identity(rows, columns); }
Matrix Flipped(const Matrix& a, bool flip) { return flip ? Matrix(a.transpose()) : a; }

std::optional<Results> Solve(const Matrix& a, const Matrix& b) {
  const Eigen::PartialPivLU<Matrix> lu(a);
  if (!(lu.matrixLU().diagonal().array().abs() > 0).all()) return std::nullopt;
  return Results{Matrix(lu.solve(b))};
}

// Numbers whose product is the determinant.
Eigen::ArrayXd Pivots(const Matrix& a) {
  if (a.size() == 0) return {};
  const Eigen::PartialPivLU<Matrix> lu(a);
  Eigen::ArrayXd pivots = lu.matrixLU().diagonal();
  pivots[0] *= static_cast<double>(lu.permutationP().determinant());
  return pivots;
}

}  // namespace

Kernel CholeskyKernel(const NodeContext& c) {
  return ForEachMatrix(c, [](const Matrix& a, const Matrix&) {
    const Eigen::LLT<Matrix> factors(a);
    Matrix lower = factors.matrixLLT();
    if (factors.info() != Eigen::Success) lower.fill(kNaN);
    return Results{lower.triangularView<Eigen::Lower>()};
  });
}

Kernel InverseKernel(const NodeContext& c) {
  return ForEachMatrix(c, [flip = c.attr<bool>("adjoint")](const Matrix& a, const Matrix&) {
    return Solve(Flipped(a, flip), Identity(a.rows(), a.rows()));
  });
}

Kernel DeterminantKernel(const NodeContext& c) {
  return ForEachMatrix(c, [](const Matrix& a, const Matrix&) {
    // The partial products of a large matrix may overflow in double though the whole does not.
    return Results{Scalar(static_cast<double>(Pivots(a).cast<long double>().prod()))};
  });
}

Kernel LogDeterminantKernel(const NodeContext& c) {
  return ForEachMatrix(c, [](const Matrix& a, const Matrix&) {
    const Eigen::ArrayXd pivots = Pivots(a);
    return Results{Scalar(pivots.sign().prod()), Scalar(pivots.abs().log().sum())};
  });
}

Kernel SolveKernel(const NodeContext& c) {
  return ForEachMatrix(
      c, [flip = c.attr<bool>("adjoint")](const Matrix& a, const Matrix& b) { return Solve(Flipped(a, flip), b); });
}

Kernel TriangularSolveKernel(const NodeContext& c) {
  return ForEachMatrix(
      c, [flip = c.attr<bool>("adjoint"), lower = c.attr<bool>("lower")](const Matrix& a, const Matrix& b) {
        const Matrix triangle = Flipped(a, flip);
        Matrix x = b;
        if (lower != flip) triangle.triangularView<Eigen::Lower>().solveInPlace(x);
        if (lower == flip) triangle.triangularView<Eigen::Upper>().solveInPlace(x);
        return Results{std::move(x)};
      });
}

Kernel EigenvectorKernel(const NodeContext& c) {
  return ForEachMatrix(c, [vectors = c.attr<bool>("compute_v")](const Matrix& a, const Matrix&) {
    const Eigen::SelfAdjointEigenSolver<Matrix> found(a, vectors ? Eigen::ComputeEigenvectors : Eigen::EigenvaluesOnly);
    if (found.info() != Eigen::Success) return Results();
    return Results{found.eigenvalues(), vectors ? found.eigenvectors() : Matrix()};
  });
}

Kernel SvdKernel(const NodeContext& c) {
  const bool vectors = c.attr<bool>("compute_uv"), full = c.attr<bool>("full_matrices");
  const int options = !vectors ? 0
                      : full   ? Eigen::ComputeFullU | Eigen::ComputeFullV
                               : Eigen::ComputeThinU | Eigen::ComputeThinV;
  return ForEachMatrix(c, [=](const Matrix& a, const Matrix&) {
    if (a.size() == 0) return Results{Matrix(), Identity(a.rows(), a.rows()), Identity(a.cols(), a.cols())};
    if (!a.allFinite()) return Results();
    // Options that are template arguments would have the whole algorithm compiled three times.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    const Eigen::BDCSVD<Matrix> svd(a, options);
#pragma GCC diagnostic pop
    return vectors ? Results{svd.singularValues(), svd.matrixU(), svd.matrixV()} : Results{svd.singularValues()};
  });
}

Kernel QrKernel(const NodeContext& c) {
  return ForEachMatrix(c, [inner = c.output()[-1]](const Matrix& a, const Matrix&) {
    Matrix q = Identity(a.rows(), inner);
    if (a.size() == 0) return Results{std::move(q)};
    const Eigen::HouseholderQR<Matrix> qr(a);
    q.applyOnTheLeft(qr.householderQ());
    return Results{std::move(q), qr.matrixQR().topRows(inner).triangularView<Eigen::Upper>()};
  });
}

}  // namespace hr::cpu
