// Ragged tensors to dense and sparse ones.
#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "ops/shape_math.h"
#include "ops/sparse.h"

namespace hr::ops {
namespace {

using Strings = std::vector<std::string>;

constexpr int kPartitions = 3;  // the first of RaggedTensorToTensor's

bool StartsWithSize(const Node& node) {
  const auto& kinds = node.attr<Strings>("row_partition_types");
  return !kinds.empty() && kinds[0] == "FIRST_DIM_SIZE";
}
int RaggedRank(const Node& node) {
  return static_cast<int>(node.inputs().size()) - kPartitions - (StartsWithSize(node) ? 1 : 0);
}

absl::Status CheckPartitions(const ShapeContext& c) {
  const auto& kinds = c.attr<Strings>("row_partition_types");
  HR_REQUIRE(std::ssize(kinds) == c.num_inputs() - kPartitions && RaggedRank(c.node()) > 0,
             "attr 'row_partition_types' has ", kinds.size(), " items for ", c.num_inputs() - kPartitions, " tensors");
  for (int i = 0; i < std::ssize(kinds); ++i) {
    HR_REQUIRE(kinds[i] == "ROW_SPLITS" || kinds[i] == (i == 0 ? "FIRST_DIM_SIZE" : "VALUE_ROWIDS"),
               "cannot read the row partitions [", absl::StrJoin(kinds, ", "), "]");
    HR_RETURN_IF_ERROR(c.RequireRank(kPartitions + i, kinds[i] == "FIRST_DIM_SIZE" ? 0 : 1));
  }
  return absl::OkStatus();
}

// A size of -1 is as large as the data need, and so are all sizes if the shape is the scalar -1.
absl::StatusOr<Shape> DenseShape(ShapeContext& c) {
  HR_RETURN_IF_ERROR(CheckPartitions(c));
  HR_RETURN_IF_ERROR(c.RequireMinRank(1, 1));
  const Shape item = c.input(1).Sub(1);
  const Shape& fill = c.input(2);
  if (item.has_rank() && fill.has_rank()) {
    const auto fits = [](Dim size, Dim wanted) { return size.CouldBe(1) || size.CouldBe(wanted); };
    HR_REQUIRE(
        fill.rank() <= item.rank() && std::ranges::equal(fill.sizes(), Index(item.sizes()).last(fill.rank()), fits),
        "cannot broadcast a default of shape ", fill, " to values of shape ", item);
  }
  const Shape natural = Shape::OfRank(RaggedRank(c.node()) + 1).Append(item);
  const std::optional<Ints> sizes = c.ints(0);
  HR_REQUIRE(c.input(0).rank() <= 1 && c.input(0).num_elements() <= Shape::kMaxRank, "'shape' has shape ", c.input(0));
  Shape given = c.input(0).rank() == 1 ? Shape::OfRank(static_cast<int>(c.input(0)[0])) : Shape::Unknown();
  if (sizes) {
    const auto allowed = [&](int64_t size) { return size == -1 || (size >= 0 && given.has_rank()); };
    HR_REQUIRE(std::ranges::all_of(*sizes, allowed), "[", absl::StrJoin(*sizes, ", "), "] is not a shape");
    if (given.has_rank()) given = Shape(*sizes);
  }
  const std::optional<Shape> shape = Merge(natural, given);
  HR_REQUIRE(shape, "a ragged tensor of shape ", natural, " cannot be given the shape ", given);
  return *shape;
}

// One ragged axis: the splits of its rows, or the row of each item.
struct Partition {
  bool by_splits;
  int64_t length;
};

// The row of each item, given the number of rows.
absl::StatusOr<Ints> RowsOfItems(Ints numbers, bool by_splits, int64_t rows) {
  if (!by_splits) {
    HR_REQUIRE(std::ranges::is_sorted(numbers) && (numbers.empty() || (numbers[0] >= 0 && numbers.back() < rows)),
               "row ids must be sorted, and in [0, ", rows, ")");
    return numbers;
  }
  HR_RETURN_IF_ERROR(CheckSplits(numbers, Dim()));
  HR_REQUIRE(std::ssize(numbers) == rows + 1, "there are ", numbers.size(), " row splits for ", rows, " rows");
  HR_ASSIGN_OR_RETURN(Ints items, Repeated(numbers.back(), 0));
  for (int64_t row = 0; row < rows; ++row)
    std::fill(items.begin() + numbers[row], items.begin() + numbers[row + 1], row);
  return items;
}

// Each item's place in its row.
Ints PlacesInRows(const Ints& rows) {
  Ints places(rows.size(), 0);
  for (size_t i = 1; i < rows.size(); ++i) places[i] = rows[i] == rows[i - 1] ? places[i - 1] + 1 : 0;
  return places;
}

class Densifier {
 public:
  explicit Densifier(const NodeContext& c)
      : dtype_(c.output_type()),
        index_type_(c.input_type(kPartitions)),
        shape_(c.output()),
        count_(c.input(1)[0]),
        width_(c.input(1).Sub(1).num_elements()),
        fill_(c.input(2)),
        first_(c.num_inputs() - RaggedRank(c.node())) {
    const auto& kinds = c.attr<Strings>("row_partition_types");
    for (int i = first_; i < c.num_inputs(); ++i)
      axes_.push_back({kinds[i - kPartitions] == "ROW_SPLITS", c.input(i)[0]});
  }

  absl::Status operator()(RunContext& run) const {
    Shape shape = shape_;
    HR_ASSIGN_OR_RETURN(const Ints places, Place(run, shape));
    if (!shape_.known()) HR_RETURN_IF_ERROR(run.AllocateOutput(0, dtype_, shape));
    const int64_t total = shape.num_elements(), size = SizeOf(dtype_);
    if (total == 0) return absl::OkStatus();
    Fill(run, total);
    for (int64_t i = 0; i < count_; ++i) {
      if (places[i] < 0) continue;
      CopyElements(dtype_, run.input<char>(1) + i * width_ * size, run.output<char>() + places[i] * width_ * size,
                   width_);
    }
    return absl::OkStatus();
  }

 private:
  // Broadcasts the default to all of the output.
  void Fill(RunContext& run, int64_t total) const {
    if (fill_.num_elements() == 1) return FillElements(dtype_, run.input(2), run.output(), total);
    const int64_t size = SizeOf(dtype_);
    const Ints strides = BroadcastStrides(fill_, fill_.rank());
    for (int64_t i = 0; i < width_; ++i) {
      int64_t rest = i, from = 0;
      for (int axis = -1; axis >= -fill_.rank(); rest /= shape_[axis--]) {
        from += rest % shape_[axis] * strides[fill_.rank() + axis];
      }
      CopyElements(dtype_, run.input<char>(2) + from * size, run.output<char>() + i * size, 1);
    }
    for (int64_t at = width_; at < total; at += width_) {
      CopyElements(dtype_, run.output(), run.output<char>() + at * size, width_);
    }
  }

  // Where each value goes, or -1 if it is cut off. Completes the shape.
  absl::StatusOr<Ints> Place(const RunContext& run, Shape& shape) const {
    int64_t count = first_ > kPartitions ? ReadInts(run, kPartitions, index_type_, 1)[0] : axes_[0].length - 1;
    HR_REQUIRE(count >= 0, "the number of rows is negative");
    shape.Set(0, shape.dim(0).Or(count));
    Ints places;
    for (int axis = 0; axis < std::ssize(axes_); ++axis) {
      HR_ASSIGN_OR_RETURN(const Ints rows, RowsOfItems(ReadInts(run, first_ + axis, index_type_, axes_[axis].length),
                                                       axes_[axis].by_splits, count));
      Ints within = PlacesInRows(rows);
      shape.Set(axis + 1, shape.dim(axis + 1).Or(within.empty() ? 0 : std::ranges::max(within) + 1));
      count = std::ssize(rows);
      for (int64_t i = 0; i < count; ++i) {
        const int64_t row = axis > 0 ? places[rows[i]] : rows[i] < shape[0] ? rows[i] : -1;
        within[i] = row < 0 || within[i] >= shape[axis + 1] ? -1 : (Dim(row) * shape[axis + 1] + within[i]).size();
      }
      places = std::move(within);
    }
    HR_REQUIRE(count == count_, "the rows hold ", count, " items, but there are ", count_, " values");
    return places;
  }

  DType dtype_, index_type_;
  Shape shape_;
  int64_t count_, width_;
  Shape fill_;
  int first_;  // the input of the first ragged axis
  std::vector<Partition> axes_;
};

Grads DenseGradient(const GradContext& g) {
  Values inputs = g.node().inputs();
  inputs[0] = Between(ShapeOf(g.output()), 0, RaggedRank(g.node()) + 1);
  inputs[1] = RowNumbers(g.input(1));
  inputs[2] = Constant(Tensor::Scalar<int64_t>(-1));
  const Value sources = Build("RaggedTensorToTensor", inputs, AttrsNamed(g.node(), {"row_partition_types"}));
  const Value unset = At(Build("UnsortedSegmentSum", {g.dy(), Select(sources < 0, 0, -1), 1}), 0);
  return {{}, BackToRows(g.dy(), sources, g.input(1)), Unbroadcast(unset, g.input(2))};
}

const RegisteredOp kRaggedTensorToTensor =
    Op("RaggedTensorToTensor",
       "shape: Tshape, values: T, default_value: T, row_partition_tensors: num_row_partition_tensors * Tindex -> "
       "result: T")
        .Type("Tindex", kIndexTypes)
        .Type("Tshape", kIndexTypes)
        .Required<Strings>("row_partition_types")
        .DecidedBy({"shape"})
        .ShapeRule(DenseShape)
        .Cpu([](PrepareContext& c) -> Kernel { return Densifier(c); })
        .Gradient(DenseGradient);

absl::StatusOr<Kernel> PrepareToSparse(PrepareContext& c) {
  const int depth = c.num_inputs() - 1;
  Ints lengths(depth + 1);
  for (int i = 0; i <= depth; ++i) lengths[i] = c.input(i)[0];
  return [depth, lengths, item = c.input(depth).Sub(1), dtype = c.input_type(depth), index_type = c.input_type(0),
          rank = c.output(2)[0], count = c.output(1)[0]](RunContext& run) -> absl::Status {
    int64_t* shape = run.output<int64_t>(2);
    shape[0] = lengths[0] - 1;
    std::ranges::copy(item.sizes(), shape + depth + 1);
    std::vector<Ints> rows(depth), places(depth);
    for (int axis = 0; axis < depth; ++axis) {
      const Ints splits = ReadInts(run, axis, index_type, lengths[axis]);
      HR_RETURN_IF_ERROR(CheckSplits(splits, lengths[axis + 1] - (axis + 1 < depth ? 1 : 0)));
      shape[axis + 1] = LongestRow(splits);
      HR_ASSIGN_OR_RETURN(rows[axis], RowsOfItems(splits, /*by_splits=*/true, lengths[axis] - 1));
      places[axis] = PlacesInRows(rows[axis]);
    }
    for (int64_t i = 0; i < count; ++i) {
      int64_t* index = run.output<int64_t>(0) + i * rank;
      int64_t at = i;
      for (int axis = item.rank() - 1; axis >= 0; at /= item[axis--]) index[depth + 1 + axis] = at % item[axis];
      for (int axis = depth - 1; axis >= 0; at = rows[axis--][at]) index[axis + 1] = places[axis][at];
      index[0] = at;
    }
    CopyElements(dtype, run.input(depth), run.output(1), count);
    return absl::OkStatus();
  };
}

const RegisteredOp kRaggedTensorToSparse =
    Op("RaggedTensorToSparse",
       "rt_nested_splits: RAGGED_RANK * Tsplits, rt_dense_values: T -> "
       "sparse_indices: int64, sparse_values: T, sparse_dense_shape: int64")
        .Type("Tsplits", kIndexTypes, kInt64)
        .ShapesRule([](ShapeContext& c) {
          const int depth = c.num_inputs() - 1;
          for (int i = 0; i < depth; ++i) HR_RETURN_IF_ERROR(c.RequireRank(i, 1));
          SetSparse(c, {c.input(depth).num_elements(), Dim(c.input(depth).rank()) + depth});
          return c.RequireMinRank(depth, 1);
        })
        .Cpu(PrepareToSparse)
        .Gradient([](const GradContext& g) {
          Grads grads(g.num_inputs());
          grads.back() = Reshape(g.dy(1), ShapeOf(g.input(-1)));
          return grads;
        });

}  // namespace
}  // namespace hr::ops
