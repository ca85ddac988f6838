// Giving each empty row of a sparse or ragged tensor one entry, so that embeddings can be combined row by row.
#include <algorithm>
#include <optional>
#include <string_view>
#include <utility>

#include "ops/shape_math.h"
#include "ops/sparse.h"

namespace hr::ops {
namespace {

// A ragged tensor comes as the row of each value, and the number of rows: a sparse one without its other axes.
absl::Status FillShapes(ShapeContext& c, bool ragged) {
  HR_RETURN_IF_ERROR(c.RequireRank(3, 0));
  SparseSizes sizes;
  if (ragged) {
    for (const auto& [input, rank] : {std::pair(0, 1), {1, 1}, {2, 0}}) HR_RETURN_IF_ERROR(c.RequireRank(input, rank));
    HR_ASSIGN_OR_RETURN(const Shape values, CommonShape(c, 0, 2));
    sizes.count = values.dim(0);
  } else {
    HR_ASSIGN_OR_RETURN(sizes, CheckSparse(c));
    HR_REQUIRE(sizes.rank.size() != 0, "a scalar has no rows");
  }
  const std::optional<Ints> shape = c.ints(2);
  HR_REQUIRE(!shape || (*shape)[0] >= 0, "the number of rows is negative");
  c.set_output(0, ragged ? Shape::OfRank(1) : Shape({Dim(), sizes.rank}));
  c.set_output(1, Shape::OfRank(1));
  c.set_output(2, {shape ? (*shape)[0] : -1});
  c.set_output(3, {sizes.count});
  return absl::OkStatus();
}

// The rows come out in order, and the entries of one row keep theirs.
absl::StatusOr<Kernel> PrepareFill(PrepareContext& c) {
  const Shape item = c.input(0).Sub(1);
  return [item, rank = item.num_elements(), count = c.input(1)[0], rows = c.output(2)[0],
          dtype = c.input_type(1)](RunContext& run) -> absl::Status {
    const int64_t* indices = run.input<int64_t>(0);
    bool* empty = run.output<bool>(2);
    HR_ASSIGN_OR_RETURN(Ints next, Repeated(rows, 0));
    for (int64_t i = 0; i < count; ++i) {
      const int64_t row = indices[i * rank];
      HR_REQUIRE(row >= 0 && row < rows, "entry ", i, " is in row ", row, ", which is not in [0, ", rows, ")");
      ++next[row];
    }
    int64_t total = 0;
    for (int64_t row = 0; row < rows; ++row) {
      empty[row] = next[row] == 0;
      total += std::max<int64_t>(std::exchange(next[row], total), 1);
    }
    HR_RETURN_IF_ERROR(run.AllocateOutput(0, kInt64, Shape({total}).Append(item)));
    HR_RETURN_IF_ERROR(run.AllocateOutput(1, dtype, {total}));
    std::fill_n(run.output<int64_t>(0), total * rank, 0);
    const int64_t size = SizeOf(dtype);
    for (int64_t row = 0; row < rows; ++row) {
      if (!empty[row]) continue;
      run.output<int64_t>(0)[next[row] * rank] = row;
      CopyElements(dtype, run.input(3), run.output<char>(1) + next[row] * size, 1);
    }
    for (int64_t i = 0; i < count; ++i) {
      const int64_t place = next[indices[i * rank]]++;
      std::copy_n(indices + i * rank, rank, run.output<int64_t>(0) + place * rank);
      CopyElements(dtype, run.input<char>(1) + i * size, run.output<char>(1) + place * size, 1);
      run.output<int64_t>(3)[i] = place;
    }
    return absl::OkStatus();
  };
}

// The gradients of the values and of the default, given the place that each value went to.
Values Unfilled(Value places, Value dy) {
  const Value taken = BackToRows(OnesLike(places), places, dy);
  return {Gather(dy, places), Sum(Select(Equal(taken, 0), dy, 0))};
}

Op Filling(std::string_view name, std::string_view signature, std::string_view rows, bool ragged) {
  return Op(name, absl::StrCat(signature, ", output_values: T, empty_row_indicator: bool, reverse_index_map: int64"))
      .DecidedBy({rows})
      .ShapesRule([ragged](ShapeContext& c) { return FillShapes(c, ragged); })
      .Cpu(PrepareFill)
      .Gradient([](const GradContext& g) {
        const Values grads = Unfilled(g.output(3), g.dy(1));
        return Grads{{}, grads[0], {}, grads[1]};
      });
}

Op Unfilling(std::string_view name) {
  return Op(name, "reverse_index_map: int64, grad_values: T -> d_values: T, d_default_value: T")
      .Type("T", kNumbers)
      .ShapesRule([](ShapeContext& c) -> absl::Status {
        HR_ASSIGN_OR_RETURN(const Shape places, c.WithRank(0, 1));
        c.set_output(0, places);
        c.set_output(1, {});
        return c.RequireRank(1, 1);
      })
      .Lower([](Rewrite& r) { return Unfilled(AsVector(r.input(0)), AsVector(r.input(1))); });
}

const RegisteredOp kOps[] = {
    Filling("SparseFillEmptyRows",
            "indices: int64, values: T, dense_shape: int64, default_value: T -> output_indices: int64", "dense_shape",
            /*ragged=*/false),
    Filling("RaggedFillEmptyRows",
            "value_rowids: int64, values: T, nrows: int64, default_value: T -> output_value_rowids: int64", "nrows",
            /*ragged=*/true),
    Unfilling("SparseFillEmptyRowsGrad"),
    Unfilling("RaggedFillEmptyRowsGrad"),
};

}  // namespace
}  // namespace hr::ops
