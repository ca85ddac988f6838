// What the ops on sparse and ragged tensors have in common.
//
// A sparse tensor is three dense ones: `indices`, an int64 matrix with a row for each entry; `values`, a vector; and
// `shape`, an int64 vector. A ragged tensor is its values, and for each ragged axis the *splits*: where each row
// starts, and then where the last one ends.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/types/span.h"
#include "ops/common.h"

namespace hr::ops {

// The coordinates of one entry.
using Index = absl::Span<const int64_t>;

// The inputs that hold a sparse tensor. A negative number stands for a part that the op does not take.
struct SparseInput {
  int indices = 0;
  int values = 1;
  int shape = 2;
};

struct SparseSizes {
  Dim count;
  Dim rank;
};

// For shape rules: checks that the parts fit together, and sets the shapes of three outputs that follow each other.
absl::StatusOr<SparseSizes> CheckSparse(const ShapeContext& c, SparseInput input = {});
void SetSparse(ShapeContext& c, SparseSizes sizes);

// A checked sparse input with int64 indices, for kernels.
class Sparse {
 public:
  explicit Sparse(const NodeContext& c, SparseInput input = {});

  int64_t count() const { return count_; }
  int64_t rank() const { return rank_; }
  DType dtype() const { return dtype_; }

  Index index(const RunContext& run, int64_t i) const {
    return Index(run.input<int64_t>(input_.indices) + i * rank_, rank_);
  }
  const void* value(const RunContext& run, int64_t i) const { return run.input<char>(input_.values) + i * size_; }
  Index shape(const RunContext& run) const { return Index(run.input<int64_t>(input_.shape), rank_); }

  // That no size is negative; and also that every index lies within the shape.
  absl::Status CheckShape(const RunContext& run) const;
  absl::Status CheckBounds(const RunContext& run) const;

 private:
  SparseInput input_;
  int64_t count_, rank_;
  DType dtype_;
  int size_;
};

// The entries of a sparse output, while a kernel collects them. Values are copied only when they are written.
class Entries {
 public:
  Entries(DType dtype, int64_t rank) : dtype_(dtype), rank_(rank) {}

  // Returns the entry's own coordinates, which may be changed until the next call.
  absl::Span<int64_t> Add(Index index, const void* value);
  // Into row-major order. Entries with the same index keep theirs.
  void Sort();

  // `open` says whether the shape rule left the number of entries open, so that the outputs must be allocated.
  absl::Status Write(RunContext& run, int indices_output, int values_output, bool open = true) const;

 private:
  DType dtype_;
  int64_t rank_;
  Ints coordinates_;
  std::vector<const void*> values_;
};

// The numbers of the `count` rows of a matrix, in the order that sorts them. Equal rows keep their order.
Ints SortedRows(const int64_t* rows, int64_t count, int64_t width);

// `count` copies of a number, if memory allows: the count may come from the data.
absl::StatusOr<Ints> Repeated(Dim count, int64_t number);
// The elements of an int32 or int64 input.
Ints ReadInts(const RunContext& run, int input, DType dtype, int64_t count);
// Allocates an output, and makes it a vector of these numbers.
absl::Status EmitInts(RunContext& run, int output, DType dtype, Index numbers);

// That splits start at 0, never descend, and end at `total` if that is known.
absl::Status CheckSplits(Index splits, Dim total);
int64_t LongestRow(Index splits);

// For gradients and lowerings.

// `x`, checked to be a vector. A lowered op's own rule may have seen it before its rank was known.
Value AsVector(Value x);
// The number of each index's element in a row-major tensor of this shape. All are int64.
Value Linear(Value indices, Value shape);
// One column of a matrix.
Value ColumnOf(Value matrix, int64_t column);
// `first`, `first` + 1, ... for each row of `x`, as int64.
Value RowNumbers(Value x, const Operand& first = 0);
// The outputs of the node's op, if one of its inputs is `numbers` instead. An op that only moves values about is
// differentiated by seeing where it moves their numbers.
Values Traced(const GradContext& g, int input, Value numbers, std::string_view type_attr = "T");
// The gradient of the rows of `x`, given the row that each of `dy` came from. A negative number stands for none.
Value BackToRows(Value dy, Value sources, Value x);

}  // namespace hr::ops
