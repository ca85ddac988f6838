#include "ops/sparse.h"

#include <algorithm>
#include <numeric>
#include <string>
#include <utility>

#include "absl/strings/str_join.h"
#include "core/memory.h"
#include "graph/editor.h"
#include "ops/shape_math.h"

namespace hr::ops {

absl::StatusOr<SparseSizes> CheckSparse(const ShapeContext& c, SparseInput input) {
  HR_ASSIGN_OR_RETURN(const Shape indices, c.WithRank(input.indices, 2));
  SparseSizes sizes = {indices.dim(0), indices.dim(1)};
  for (const auto& [part, size] : {std::pair(input.values, &sizes.count), {input.shape, &sizes.rank}}) {
    if (part < 0) continue;
    HR_ASSIGN_OR_RETURN(const Shape vector, c.WithRank(part, 1));
    HR_REQUIRE(size->CouldBe(vector.dim(0)), "'", InputArg(c.node(), part).name, "' has shape ", vector,
               ", which does not fit indices of shape ", indices);
    *size = size->Or(vector.dim(0));
  }
  return sizes;
}

void SetSparse(ShapeContext& c, SparseSizes sizes) {
  c.set_output(0, {sizes.count, sizes.rank});
  c.set_output(1, {sizes.count});
  if (c.num_outputs() > 2) c.set_output(2, {sizes.rank});
}

Sparse::Sparse(const NodeContext& c, SparseInput input)
    : input_(input),
      count_(c.input(input.indices)[0]),
      rank_(c.input(input.indices)[1]),
      dtype_(input.values < 0 ? kUnknownType : c.input_type(input.values)),
      size_(SizeOf(dtype_)) {}

absl::Status Sparse::CheckShape(const RunContext& run) const {
  HR_REQUIRE(std::ranges::all_of(shape(run), [](int64_t size) { return size >= 0; }), "the sparse shape [",
             absl::StrJoin(shape(run), ", "), "] has a negative size");
  return absl::OkStatus();
}

absl::Status Sparse::CheckBounds(const RunContext& run) const {
  HR_RETURN_IF_ERROR(CheckShape(run));
  for (int64_t i = 0; i < count_; ++i) {
    HR_REQUIRE(
        std::ranges::equal(index(run, i), shape(run), [](int64_t at, int64_t size) { return at >= 0 && at < size; }),
        "indices[", i, "] = [", absl::StrJoin(index(run, i), ", "), "] is out of range for the shape [",
        absl::StrJoin(shape(run), ", "), "]");
  }
  return absl::OkStatus();
}

absl::Span<int64_t> Entries::Add(Index index, const void* value) {
  coordinates_.insert(coordinates_.end(), index.begin(), index.end());
  values_.push_back(value);
  return absl::MakeSpan(coordinates_).last(rank_);
}

void Entries::Sort() {
  Entries sorted(dtype_, rank_);
  for (const int64_t i : SortedRows(coordinates_.data(), std::ssize(values_), rank_)) {
    sorted.Add(Index(coordinates_).subspan(i * rank_, rank_), values_[i]);
  }
  *this = std::move(sorted);
}

absl::Status Entries::Write(RunContext& run, int indices_output, int values_output, bool open) const {
  if (open) {
    HR_RETURN_IF_ERROR(run.AllocateOutput(indices_output, kInt64, {std::ssize(values_), rank_}));
    HR_RETURN_IF_ERROR(run.AllocateOutput(values_output, dtype_, {std::ssize(values_)}));
  }
  std::ranges::copy(coordinates_, run.output<int64_t>(indices_output));
  const size_t size = SizeOf(dtype_);
  for (size_t i = 0; i < values_.size(); ++i) {
    CopyElements(dtype_, values_[i], run.output<char>(values_output) + i * size, 1);
  }
  return absl::OkStatus();
}

Ints SortedRows(const int64_t* rows, int64_t count, int64_t width) {
  Ints order(count);
  std::iota(order.begin(), order.end(), 0);
  const auto before = [&](int64_t a, int64_t b) {
    return Index(rows + a * width, width) < Index(rows + b * width, width);
  };
  if (!std::ranges::is_sorted(order, before)) std::ranges::stable_sort(order, before);
  return order;
}

absl::StatusOr<Ints> Repeated(Dim count, int64_t number) {
  HR_RETURN_IF_ERROR(TensorBytes(kInt64, {count}).status());
  return Ints(count.size(), number);
}

Ints ReadInts(const RunContext& run, int input, DType dtype, int64_t count) {
  Ints numbers(count);
  FindConverter(dtype, kInt64)(run.input(input), numbers.data(), count);
  return numbers;
}

absl::Status EmitInts(RunContext& run, int output, DType dtype, Index numbers) {
  HR_RETURN_IF_ERROR(run.AllocateOutput(output, dtype, {std::ssize(numbers)}));
  FindConverter(kInt64, dtype)(numbers.data(), run.output(output), numbers.size());
  return absl::OkStatus();
}

absl::Status CheckSplits(Index splits, Dim total) {
  HR_REQUIRE(!splits.empty() && splits[0] == 0, "row splits must start with 0");
  HR_REQUIRE(std::ranges::is_sorted(splits), "row splits must not descend");
  HR_REQUIRE(total.CouldBe(splits.back()), "row splits end at ", splits.back(), ", but divide ", total, " items");
  return absl::OkStatus();
}

int64_t LongestRow(Index splits) {
  int64_t longest = 0;
  for (size_t i = 1; i < splits.size(); ++i) longest = std::max(longest, splits[i] - splits[i - 1]);
  return longest;
}

Value AsVector(Value x) { return x.shape().rank() == 1 ? x : Build("EnsureShape", {x}, {{"shape", Shape::OfRank(1)}}); }

Value Linear(Value indices, Value shape) {
  return Sum(indices * Build("Cumprod", {shape, 0}, {{"exclusive", true}, {"reverse", true}}), 1);
}

Value ColumnOf(Value matrix, int64_t column) { return Gather(matrix, column, 1); }

Value RowNumbers(Value x, const Operand& first) { return Cast(Iota(At(ShapeOf(x), 0)), kInt64) + first; }

Values Traced(const GradContext& g, int input, Value numbers, std::string_view type_attr) {
  Values inputs = g.node().inputs();
  inputs[input] = numbers;
  Attrs attrs = AttrsOf(g.node());
  attrs.erase(std::string(type_attr));
  std::erase_if(attrs, [](const auto& attr) { return attr.first.starts_with("_"); });
  return BuildAll(g.node().op_name(), inputs, std::move(attrs));
}

Value BackToRows(Value dy, Value sources, Value x) {
  return Build("UnsortedSegmentSum", {dy, sources, At(ShapeOf(x), 0)});
}

}  // namespace hr::ops
