// Arithmetic between two sparse tensors, each in row-major order, and the gradient ops that match entries up.
#include <algorithm>
#include <cmath>
#include <functional>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "core/dispatch.h"
#include "ops/shape_math.h"
#include "ops/sparse.h"

namespace hr::ops {
namespace {

enum class Join : uint8_t { kAdd, kMax, kMin };

constexpr SparseInput kSecond = {3, 4, 5};

absl::Status UnionShapes(ShapeContext& c) {
  HR_ASSIGN_OR_RETURN(const SparseSizes a, CheckSparse(c));
  HR_ASSIGN_OR_RETURN(const SparseSizes b, CheckSparse(c, kSecond));
  HR_REQUIRE(a.rank.CouldBe(b.rank), "the ranks differ: ", a.rank, " and ", b.rank);
  SetSparse(c, {Dim(), a.rank.Or(b.rank)});
  return c.num_inputs() > 6 ? c.RequireRank(6, 0) : absl::OkStatus();
}

// Joins two values, of which a null one is zero. False if a sum of two is smaller than the threshold.
template <class T>
bool JoinValues(Join join, const void* a, const void* b, double threshold, void* result) {
  const T x = a != nullptr ? *static_cast<const T*>(a) : T(0), y = b != nullptr ? *static_cast<const T*>(b) : T(0);
  T& z = *static_cast<T*>(result);
  if constexpr (!kIsComplex<T>) {
    if (join != Join::kAdd) {
      z = (join == Join::kMax ? x < y : y < x) || y != y ? y : x;
      return true;
    }
  }
  if (a == nullptr || b == nullptr) {
    z = a != nullptr ? x : y;
    return true;
  }
  z = static_cast<T>(x + y);
  return !(std::abs(static_cast<std::conditional_t<kIsComplex<T>, T, double>>(z)) < threshold);
}

Kernel UnionKernel(PrepareContext& c, Join join) {
  const Sparse a(c), b(c, kSecond);
  const int64_t size = SizeOf(a.dtype());
  return [a, b, join, size, results = c.Reserve(Dim(a.count() + b.count()) * size),
          join_values = Dispatch<NumberTypes>(a.dtype(), []<class T>() { return &JoinValues<T>; }),
          widen = join == Join::kAdd ? FindConverter(c.input_type(6), kDouble) : nullptr](RunContext& run) {
    HR_REQUIRE(a.shape(run) == b.shape(run), "the shapes differ: [", absl::StrJoin(a.shape(run), ", "), "] and [",
               absl::StrJoin(b.shape(run), ", "), "]");
    double threshold = 0;
    if (join == Join::kAdd) {
      widen(run.input(6), &threshold, 1);
      std::ranges::copy(a.shape(run), run.output<int64_t>(2));
    } else {
      for (const Sparse& x : {a, b}) HR_RETURN_IF_ERROR(x.CheckBounds(run));
    }
    Entries entries(a.dtype(), a.rank());
    char* result = run.scratch<char>(results);
    for (int64_t i = 0, j = 0; i < a.count() || j < b.count(); result += size) {
      const bool from_a = j == b.count() || (i < a.count() && a.index(run, i) <= b.index(run, j));
      const bool from_b = i == a.count() || (j < b.count() && b.index(run, j) <= a.index(run, i));
      const Index index = from_a ? a.index(run, i) : b.index(run, j);
      const void* x = from_a ? a.value(run, i++) : nullptr;
      const void* y = from_b ? b.value(run, j++) : nullptr;
      if (join_values(join, x, y, threshold, result)) entries.Add(index, result);
    }
    return entries.Write(run, 0, 1);
  };
}

Op Union(std::string_view name, std::string_view rest, Join join) {
  return Op(name, absl::StrCat("a_indices: int64, a_values: T, a_shape: int64, "
                               "b_indices: int64, b_values: T, b_shape: int64",
                               rest))
      .Type("T", join == Join::kAdd ? kNumbers : kReals)
      .ShapesRule(UnionShapes)
      .HalvesInFloat()
      .Cpu([join](PrepareContext& c) { return UnionKernel(c, join); });
}

// From a gradient at the entries of the output to those of both operands.
Values ToOperands(const GradContext& g, Value dy) {
  return BuildAll("SparseAddGrad", {dy, g.input(0), g.input(3), g.output(0)});
}

// A tie goes to the first operand.
Grads ExtremeGradient(const GradContext& g) {
  const Value threshold = Cast(Constant(Tensor::Scalar(0)), g.input(1).dtype());
  const Value a = BuildAll(
      "SparseAdd", {g.input(0), g.input(1), g.input(2), g.input(3), ZerosLike(g.input(4)), g.input(5), threshold})[1];
  const Value first = Equal(a, g.output(1));
  return {{}, ToOperands(g, Select(first, g.dy(1), 0))[0], {}, {}, ToOperands(g, Select(first, 0, g.dy(1)))[1]};
}

constexpr std::string_view kExtremes = " -> output_indices: int64, output_values: T";

const RegisteredOp kUnions[] = {
    Union("SparseAdd", ", thresh: Treal -> sum_indices: int64, sum_values: T, sum_shape: int64", Join::kAdd)
        .Type("Treal", kReals)
        .Gradient([](const GradContext& g) {
          const Values grads = ToOperands(g, g.dy(1));
          return Grads{{}, grads[0], {}, {}, grads[1]};
        }),
    Union("SparseSparseMaximum", kExtremes, Join::kMax).Gradient(ExtremeGradient),
    Union("SparseSparseMinimum", kExtremes, Join::kMin).Gradient(ExtremeGradient),
};

// Gives each entry of `wanted` the value that `known` has at the same index less `start`, or else zero. The entries
// that both have come in the same order. Unless they are `sorted`, `wanted` must have all that `known` has.
absl::Status Match(RunContext& run, const Sparse& known, const Sparse& wanted, Index start, bool sorted, char* values) {
  FillElements(known.dtype(), nullptr, values, wanted.count());
  Ints index(wanted.rank());
  int64_t j = 0;
  for (int64_t i = 0; i < wanted.count(); ++i) {
    std::ranges::transform(wanted.index(run, i), start, index.begin(), std::minus<>());
    while (sorted && j < known.count() && known.index(run, j) < Index(index)) ++j;
    if (j == known.count() || known.index(run, j) != Index(index)) continue;
    CopyElements(known.dtype(), known.value(run, j++), values + i * SizeOf(known.dtype()), 1);
  }
  HR_REQUIRE(sorted || j == known.count(), "entry ", j, " of the slice is not among those of its source");
  return absl::OkStatus();
}

// Input 0 holds the values for the indices in input 3. Output i is for those in input i + 1.
constexpr SparseInput kKnown = {3, 0, -1};

Op Matching(std::string_view name, std::string_view signature, bool sliced) {
  return Op(name, signature)
      .Type("T", kNumbers)
      .ShapesRule([sliced](ShapeContext& c) -> absl::Status {
        HR_ASSIGN_OR_RETURN(const SparseSizes known, CheckSparse(c, kKnown));
        for (int i = 0; i < c.num_outputs(); ++i) {
          HR_ASSIGN_OR_RETURN(const SparseSizes wanted, CheckSparse(c, {i + 1, -1, sliced ? 2 : -1}));
          HR_REQUIRE(wanted.rank.CouldBe(known.rank), "the ranks differ: ", wanted.rank, " and ", known.rank);
          c.set_output(i, {wanted.count});
        }
        return absl::OkStatus();
      })
      .Cpu([sliced](PrepareContext& c) -> Kernel {
        std::vector<Sparse> wanted = {Sparse(c, {1, -1, -1})};
        if (!sliced) wanted.emplace_back(c, SparseInput{2, -1, -1});
        return [known = Sparse(c, kKnown), wanted = std::move(wanted), sliced](RunContext& run) {
          const Ints start = sliced ? ReadInts(run, 2, kInt64, known.rank()) : Ints(known.rank(), 0);
          for (int i = 0; i < std::ssize(wanted); ++i) {
            HR_RETURN_IF_ERROR(Match(run, known, wanted[i], start, !sliced, run.output<char>(i)));
          }
          return absl::OkStatus();
        };
      })
      .Gradient([](const GradContext& g) {
        const Values sources = Traced(g, 0, RowNumbers(g.input(0), 1));
        const auto back = [&](int i) { return BackToRows(g.dy(i), sources[i] - 1, g.input(0)); };
        return Grads{g.node().num_outputs() > 1 ? back(0) + back(1) : back(0)};
      });
}

const RegisteredOp kMatches[] = {
    Matching("SparseAddGrad",
             "backprop_val_grad: T, a_indices: int64, b_indices: int64, sum_indices: int64 -> "
             "a_val_grad: T, b_val_grad: T",
             /*sliced=*/false),
    Matching("SparseSliceGrad",
             "backprop_val_grad: T, input_indices: int64, input_start: int64, output_indices: int64 -> val_grad: T",
             /*sliced=*/true),
};

}  // namespace
}  // namespace hr::ops
