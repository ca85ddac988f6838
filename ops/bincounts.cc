// Histograms of the integers in each row of a dense, sparse or ragged tensor: multi-hot and count encodings.
#include <algorithm>
#include <optional>
#include <string>
#include <string_view>

#include "core/dispatch.h"
#include "ops/shape_math.h"
#include "ops/sparse.h"

namespace hr::ops {
namespace {

enum class Layout : uint8_t { kDense, kSparse, kRagged };

using CountTypes = Joined<FloatTypes, IndexTypes>;
constexpr DTypeSet kCountTypes = kIndexTypes | DTypeSet{kFloat, kDouble};

// The weights are always the last input.
int ValuesInput(Layout layout) { return layout == Layout::kDense ? 0 : 1; }

// The shape of the result without its bins: [rows], or [] for the histogram of one vector.
absl::StatusOr<Shape> BatchShape(const ShapeContext& c, Layout layout) {
  const Shape& values = c.input(ValuesInput(layout));
  HR_REQUIRE(c.input(-1).num_elements() <= 0 || c.input(-1).CouldBe(values),
             "'weights' must be empty or have the shape of the values, ", values, ", but has shape ", c.input(-1));
  if (layout == Layout::kDense) {
    HR_REQUIRE(values.rank() <= 2, "the values must have rank 2 or less, but have shape ", values);
    return values.Sub(0, -1);
  }
  if (layout == Layout::kRagged) {
    HR_ASSIGN_OR_RETURN(const Shape splits, c.WithRank(0, 1));
    HR_RETURN_IF_ERROR(c.RequireRank(1, 1));
    HR_REQUIRE(splits[0] != 0, "'splits' is empty");
    return Shape({splits[0] < 0 ? -1 : splits[0] - 1});
  }
  HR_ASSIGN_OR_RETURN(const SparseSizes sizes, CheckSparse(c));
  HR_REQUIRE(sizes.rank.size() != 0, "a sparse scalar has no rows");
  HR_ASSIGN_OR_RETURN(const Shape shape, c.SpelledShape(2));
  return sizes.rank.size() == 1 ? Shape() : shape.Sub(0, 1);
}

// Reads the row and the bin of each value.
class Items {
 public:
  Items(const NodeContext& c, Layout layout)
      : layout_(layout),
        first_(c.input(0)),
        dtype_(c.input_type(ValuesInput(layout))),
        count_(c.input(ValuesInput(layout)).num_elements()),
        weights_(c.input(-1).num_elements() > 0 ? c.num_inputs() - 1 : -1) {
    if (layout == Layout::kDense) batch_ = first_.Sub(0, -1);
    if (layout == Layout::kRagged) batch_ = {first_[0] - 1};
    if (layout == Layout::kSparse && first_[1] > 1) batch_ = {KnownInts(c, 2)[0]};
  }

  const Shape& batch() const { return batch_; }

  // Pairs of them.
  absl::StatusOr<Ints> Read(const RunContext& run) const {
    const Ints bins = ReadInts(run, ValuesInput(layout_), dtype_, count_);
    const Ints splits = layout_ == Layout::kRagged ? ReadInts(run, 0, kInt64, first_[0]) : Ints{0, count_};
    HR_RETURN_IF_ERROR(CheckSplits(splits, count_));
    Ints pairs(2 * count_);
    for (int64_t i = 0, row = 0; i < count_; ++i) {
      while (layout_ == Layout::kRagged && i >= splits[row + 1]) ++row;
      if (layout_ == Layout::kDense && batch_.rank() > 0) row = i / first_[1];
      if (layout_ == Layout::kSparse && batch_.rank() > 0) row = run.input<int64_t>(0)[i * first_[1]];
      HR_REQUIRE(row >= 0 && row < batch_.num_elements(), "entry ", i, " is in row ", row, ", which is not in [0, ",
                 batch_.num_elements(), ")");
      HR_REQUIRE(bins[i] >= 0, "the values must not be negative, but one is ", bins[i]);
      pairs[2 * i] = row;
      pairs[2 * i + 1] = bins[i];
    }
    return pairs;
  }

  template <class T>
  void Count(const RunContext& run, int64_t i, bool binary, T& total) const {
    total = binary ? T(1) : total + (weights_ < 0 ? T(1) : run.input<T>(weights_)[i]);
  }

 private:
  Layout layout_;
  Shape first_, batch_;
  DType dtype_;
  int64_t count_;
  int weights_;
};

// Values beyond the last bin are left out.
template <class T>
Kernel DenseKernel(const NodeContext& c, Layout layout) {
  return [items = Items(c, layout), shape = c.output(),
          binary = c.attr<bool>("binary_output")](RunContext& run) -> absl::Status {
    HR_ASSIGN_OR_RETURN(const Ints pairs, items.Read(run));
    std::fill_n(run.output<T>(), shape.num_elements(), T(0));
    for (int64_t i = 0; 2 * i < std::ssize(pairs); ++i) {
      const int64_t row = pairs[2 * i], bin = pairs[2 * i + 1];
      if (bin < shape[-1]) items.Count(run, i, binary, run.output<T>()[row * shape[-1] + bin]);
    }
    return absl::OkStatus();
  };
}

// There are `maxlength` bins if that is given, and otherwise as many as the values need, but at least `minlength`.
template <class T>
Kernel SparseKernel(const NodeContext& c, Layout layout) {
  return [items = Items(c, layout), least = c.attr<int64_t>("minlength"), most = c.attr<int64_t>("maxlength"),
          binary = c.attr<bool>("binary_output")](RunContext& run) -> absl::Status {
    HR_ASSIGN_OR_RETURN(const Ints pairs, items.Read(run));
    const int rank = items.batch().rank() + 1;
    Ints indices;
    absl::InlinedVector<T, 8> totals;
    int64_t bins = std::max<int64_t>(least, 1);
    for (const int64_t i : SortedRows(pairs.data(), std::ssize(pairs) / 2, 2)) {
      const Index index = Index(pairs).subspan(2 * i, 2).last(rank);
      if (most >= 0 && index.back() >= most) continue;
      if (totals.empty() || index != Index(indices).last(rank)) {
        indices.insert(indices.end(), index.begin(), index.end());
        totals.push_back(0);
      }
      items.Count(run, i, binary, totals.back());
      bins = std::max(bins, (Dim(index.back()) + 1).size());
    }
    HR_RETURN_IF_ERROR(run.AllocateOutput(0, kInt64, {std::ssize(totals), rank}));
    HR_RETURN_IF_ERROR(run.AllocateOutput(1, kDTypeOf<T>, {std::ssize(totals)}));
    std::ranges::copy(indices, run.output<int64_t>(0));
    std::ranges::copy(totals, run.output<T>(1));
    *std::ranges::copy(items.batch().sizes(), run.output<int64_t>(2)).out = most >= 0 ? most : bins;
    return absl::OkStatus();
  };
}

Value RowOfEachValue(const GradContext& g, Layout layout) {
  if (layout == Layout::kRagged) return ColumnOf(Build("RaggedTensorToSparse", {g.input(0), g.input(1)}), 0);
  if (layout == Layout::kSparse) return Select(CountOf(g.input(2)) > 1, ColumnOf(g.input(0), 0), 0);
  const Value width = At(Concat({{1}, ShapeOf(g.input(0))}, 0), -1);
  return RowNumbers(Flat(g.input(0))) / Cast(Maximum(width, 1), kInt64);
}

// A value that was left out gets the gradient of one more bin, which is 0. Weights that were left out get nothing.
Grads WeightsGradient(const GradContext& g, Layout layout) {
  const bool dense = g.node().num_outputs() == 1;
  const Value weights = g.input(-1), bins = Cast(Flat(g.input(ValuesInput(layout))), kInt64);
  const Value dy = Flat(g.dy(dense ? 0 : 1)), size = dense ? Cast(g.input(-2), kInt64) : At(g.output(2), -1);
  Value places = RowOfEachValue(g, layout) * size + bins;
  if (!dense) {
    const Value filled = ExpandDims(Linear(g.output(0), g.output(2)), 0);
    places = Flat(Build("LowerBound", {filled, ExpandDims(places, 0)}, {{"out_type", kInt64}}));
  }
  const Value picked = Gather(Concat({dy, {0}}, 0), Select(bins < size, places, CountOf(dy)));
  Grads grads(g.num_inputs());
  grads.back() = g.attr<bool>("binary_output")
                     ? ZerosLike(weights)
                     : Reshape(Stretch(picked, 0, Cast(CountOf(weights), kInt32)), ShapeOf(weights));
  return grads;
}

Op Counting(std::string_view name, std::string_view signature, Layout layout) {
  Op op(name, signature);
  if (layout == Layout::kSparse) op.DecidedBy({"dense_shape"});
  return op.Gradient([layout](const GradContext& g) { return WeightsGradient(g, layout); });
}

Op ToDense(std::string_view name, std::string_view inputs, Layout layout) {
  return Counting(name, absl::StrCat(inputs, ", size: Tidx, weights: T -> output: T"), layout)
      .Type("Tidx", kIndexTypes)
      .Type("T", kCountTypes)
      .Optional("binary_output", false)
      .DecidedBy({"size"})
      .ShapeRule([layout](ShapeContext& c) -> absl::StatusOr<Shape> {
        HR_RETURN_IF_ERROR(c.RequireRank(-2, 0));
        HR_ASSIGN_OR_RETURN(const std::optional<int64_t> size, ScalarInput(c, -2));
        HR_REQUIRE(size.value_or(0) >= 0, "'size' is negative: ", size.value_or(0));
        HR_ASSIGN_OR_RETURN(Shape shape, BatchShape(c, layout));
        return shape.Append(size.value_or(-1));
      })
      .Cpu([layout](PrepareContext& c) {
        return Dispatch<CountTypes>(c.output_type(), [&]<class T>() { return DenseKernel<T>(c, layout); });
      });
}

Op ToSparse(std::string_view name, std::string_view inputs, Layout layout) {
  constexpr std::string_view kRest =
      ", weights: output_type -> output_indices: int64, output_values: output_type, output_dense_shape: int64";
  return Counting(name, absl::StrCat(inputs, kRest), layout)
      .Type("T", kIndexTypes)
      .Type("output_type", kCountTypes)
      .Optional("minlength", int64_t{-1})
      .Optional("maxlength", int64_t{-1})
      .Required<bool>("binary_output")
      .ShapesRule([layout](ShapeContext& c) -> absl::Status {
        HR_REQUIRE(c.attr<int64_t>("minlength") >= -1 && c.attr<int64_t>("maxlength") >= -1,
                   "'minlength' and 'maxlength' must be -1 or more");
        HR_ASSIGN_OR_RETURN(const Shape batch, BatchShape(c, layout));
        SetSparse(c, {Dim(), Dim(batch.rank()) + 1});
        return c.RequireMinRank(0, 1);
      })
      .Cpu([layout](PrepareContext& c) {
        return Dispatch<CountTypes>(c.output_type(1), [&]<class T>() { return SparseKernel<T>(c, layout); });
      });
}

const RegisteredOp kOps[] = {
    ToDense("DenseBincount", "input: Tidx", Layout::kDense),
    ToDense("SparseBincount", "indices: int64, values: Tidx, dense_shape: int64", Layout::kSparse),
    ToDense("RaggedBincount", "splits: int64, values: Tidx", Layout::kRagged),
    ToSparse("DenseCountSparseOutput", "values: T", Layout::kDense),
    ToSparse("SparseCountSparseOutput", "indices: int64, values: T, dense_shape: int64", Layout::kSparse),
    ToSparse("RaggedCountSparseOutput", "splits: int64, values: T", Layout::kRagged),
};

}  // namespace
}  // namespace hr::ops
