// Feature crosses: for each example, every way to take one value from each column, joined or hashed. Trained weights
// are indexed by the hashes, so each op keeps TensorFlow's own way of hashing, down to its accidents.
#include <algorithm>
#include <array>
#include <limits>
#include <numeric>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/fingerprint.h"
#include "ops/arguments.h"
#include "ops/sparse.h"

namespace hr::ops {
namespace {

constexpr DTypeSet kCrossable = {kInt64, kString};

struct Column {
  char kind;  // 'R'agged, 'S'parse or 'D'ense
  int values;
  int rows = -1;  // the input with the splits or the indices
  int shape = -1;
  // These are known only to kernels.
  DType dtype = kUnknownType, rows_type = kUnknownType;
  int64_t count = 0;
};

// The ops name their lists differently. Only RaggedCross gives an order.
absl::StatusOr<std::vector<Column>> ColumnsOf(const Node& node) {
  const bool ragged = node.num_outputs() == 2;
  const auto list = [&](std::string_view name) { return FindInputs(node, name).value_or(Place()); };
  const Place values = list(ragged ? "sparse_values" : "values"), indices = list(ragged ? "sparse_indices" : "indices");
  const Place shapes = list(ragged ? "sparse_shape" : "shapes"), dense = list("dense_inputs");
  const Place items = list("ragged_values"), splits = list("ragged_row_splits");
  HR_REQUIRE(values.count == indices.count && items.count == splits.count,
             "its lists of values and of rows differ in length");
  const std::string all =
      std::string(items.count, 'R') + std::string(values.count, 'S') + std::string(dense.count, 'D');
  const std::string& order = ragged ? node.attr<std::string>("input_order") : all;
  HR_REQUIRE(order.size() == all.size() &&
                 std::ranges::all_of(
                     std::string_view("RSD"),
                     [&](char kind) { return std::ranges::count(order, kind) == std::ranges::count(all, kind); }),
             "attr 'input_order' must be an arrangement of '", all, "'");
  HR_REQUIRE(!all.empty(), "there is nothing to cross");
  std::vector<Column> columns;
  int r = 0, s = 0, d = 0;
  for (const char kind : order) {
    if (kind == 'R') columns.push_back({kind, items.first + r, splits.first + r});
    if (kind == 'S') columns.push_back({kind, values.first + s, indices.first + s, shapes.first + s});
    if (kind == 'D') columns.push_back({kind, dense.first + d});
    ++(kind == 'R' ? r : kind == 'S' ? s : d);
  }
  return columns;
}

absl::Status CrossShapes(ShapeContext& c) {
  HR_ASSIGN_OR_RETURN(const std::vector<Column> columns, ColumnsOf(c.node()));
  for (const Column& column : columns) {
    HR_RETURN_IF_ERROR(c.RequireRank(column.values, column.kind == 'D' ? 2 : 1));
    if (column.kind == 'R') HR_RETURN_IF_ERROR(c.RequireRank(column.rows, 1));
    if (column.kind != 'S') continue;
    HR_ASSIGN_OR_RETURN(const SparseSizes sizes, CheckSparse(c, {column.rows, column.values, column.shape}));
    HR_REQUIRE(sizes.rank.CouldBe(2), "a sparse column must have rank 2, but has rank ", sizes.rank);
  }
  if (c.num_outputs() == 3) SetSparse(c, {Dim(), 2});
  for (int i = 0; c.num_outputs() == 2 && i < 2; ++i) c.set_output(i, Shape::OfRank(1));
  return absl::OkStatus();
}

// How the values of one cross are put together.
struct Recipe {
  std::string separator = "_X_";
  int64_t buckets = 0;
  std::optional<uint64_t> seed;                 // without it, the first value's hash is taken as it is
  std::optional<std::array<uint64_t, 2>> salt;  // for strong hashes

  uint64_t Hash(const RunContext& run, const Column& column, int64_t i) const {
    std::string_view bytes;
    if (column.dtype == kString) {
      bytes = run.input<std::string>(column.values)[i];
    } else if (seed || (column.kind == 'D' && !salt)) {
      return run.input<int64_t>(column.values)[i];
    } else {  // only the low half of the number counts
      bytes = {run.input<char>(column.values) + i * sizeof(int64_t), sizeof(int32_t)};
    }
    return salt ? StrongHash(*salt, bytes) : Fingerprint64(bytes);
  }
};

class Crosser {
 public:
  Crosser(const NodeContext& c, std::vector<Column> columns, Recipe recipe)
      : columns_(std::move(columns)),
        recipe_(std::move(recipe)),
        ragged_(c.num_outputs() == 2),
        dtype_(c.output_type(ragged_ ? 0 : 1)),
        splits_type_(c.output_type(1)) {
    shapes_.reserve(columns_.size());
    for (Column& column : columns_) {
      column.dtype = c.input_type(column.values);
      column.count = c.input(column.values).num_elements();
      if (column.rows >= 0) column.rows_type = c.input_type(column.rows);
      shapes_.push_back(c.input(column.rows >= 0 ? column.rows : column.values));
    }
  }

  absl::Status operator()(RunContext& run) const {
    std::vector<Ints> splits(columns_.size());
    for (size_t i = 0; i < columns_.size(); ++i) {
      HR_ASSIGN_OR_RETURN(splits[i], SplitsOf(run, columns_[i], shapes_[i]));
      HR_REQUIRE(splits[i].size() == splits[0].size(), "its columns have ", splits[0].size() - 1, " and ",
                 splits[i].size() - 1, " rows");
    }
    const int64_t rows = std::ssize(splits[0]) - 1;
    Ints starts(rows + 1, 0);
    for (int64_t row = 0; row < rows; ++row) {
      Dim count = 1;
      for (const Ints& column : splits) count = count * (column[row + 1] - column[row]);
      starts[row + 1] = (count + starts[row]).size();
    }
    HR_RETURN_IF_ERROR(run.AllocateOutput(ragged_ ? 0 : 1, dtype_, {starts.back()}));
    HR_RETURN_IF_ERROR(ragged_ ? EmitInts(run, 1, splits_type_, starts) : WriteIndices(run, starts));

    std::vector<std::vector<uint64_t>> hashes(columns_.size());
    for (size_t i = 0; dtype_ == kInt64 && i < columns_.size(); ++i) {
      hashes[i].resize(columns_[i].count);
      for (int64_t j = 0; j < columns_[i].count; ++j) hashes[i][j] = recipe_.Hash(run, columns_[i], j);
    }
    run.ParallelFor(starts.back(), 50 * std::ssize(columns_), [&](int64_t begin, int64_t end, int) {
      Ints picks(columns_.size());
      int64_t row = std::ranges::upper_bound(starts, begin) - starts.begin() - 1;
      for (int64_t cross = begin; cross < end; ++cross) {
        while (cross >= starts[row + 1]) ++row;
        int64_t rest = cross - starts[row];
        for (int64_t i = std::ssize(picks) - 1; i >= 0; --i) {
          const int64_t length = splits[i][row + 1] - splits[i][row];
          picks[i] = splits[i][row] + rest % length;
          rest /= length;
        }
        if (dtype_ == kInt64) run.output<int64_t>(ragged_ ? 0 : 1)[cross] = Bucket(hashes, picks);
        if (dtype_ == kString) run.output<std::string>(ragged_ ? 0 : 1)[cross] = Joined(run, picks);
      }
    });
    return absl::OkStatus();
  }

 private:
  // `shape` is that of the input which gives the column's rows.
  static absl::StatusOr<Ints> SplitsOf(const RunContext& run, const Column& column, const Shape& shape) {
    if (column.kind == 'R') {
      Ints splits = ReadInts(run, column.rows, column.rows_type, shape[0]);
      HR_RETURN_IF_ERROR(CheckSplits(splits, column.count));
      return splits;
    }
    const int64_t rows = column.kind == 'D' ? shape[0] : *run.input<int64_t>(column.shape);
    HR_REQUIRE(rows >= 0, "a column has ", rows, " rows");
    HR_ASSIGN_OR_RETURN(Ints splits, Repeated(Dim(rows) + 1, column.kind == 'D' ? shape[1] : 0));
    splits[0] = 0;
    for (int64_t i = 0, last = 0; column.kind == 'S' && i < column.count; ++i) {
      const int64_t row = run.input<int64_t>(column.rows)[2 * i];
      HR_REQUIRE(row >= last && row < rows, "the rows of a sparse column must be sorted and in [0, ", rows,
                 "), but entry ", i, " is in row ", row);
      ++splits[row + 1];
      last = row;
    }
    std::partial_sum(splits.begin(), splits.end(), splits.begin());
    return splits;
  }

  static absl::Status WriteIndices(RunContext& run, const Ints& starts) {
    HR_RETURN_IF_ERROR(run.AllocateOutput(0, kInt64, {starts.back(), 2}));
    int64_t* index = run.output<int64_t>(0);
    for (int64_t row = 0; row + 1 < std::ssize(starts); ++row) {
      for (int64_t i = 0; i < starts[row + 1] - starts[row]; ++i)
        index = std::ranges::copy(std::array{row, i}, index).out;
    }
    std::ranges::copy(std::array{std::ssize(starts) - 1, LongestRow(starts)}, run.output<int64_t>(2));
    return absl::OkStatus();
  }

  int64_t Bucket(const std::vector<std::vector<uint64_t>>& hashes, const Ints& picks) const {
    uint64_t hash = hashes[0][picks[0]];
    if (recipe_.seed) hash = FingerprintCat64(*recipe_.seed, hash);
    for (size_t i = 1; i < picks.size(); ++i) hash = FingerprintCat64(hash, hashes[i][picks[i]]);
    return static_cast<int64_t>(hash % (recipe_.buckets > 0 ? recipe_.buckets : std::numeric_limits<int64_t>::max()));
  }

  std::string Joined(const RunContext& run, const Ints& picks) const {
    std::string text;
    for (size_t i = 0; i < picks.size(); ++i) {
      if (i > 0) text += recipe_.separator;
      if (columns_[i].dtype == kString) text += run.input<std::string>(columns_[i].values)[picks[i]];
      if (columns_[i].dtype == kInt64) absl::StrAppend(&text, run.input<int64_t>(columns_[i].values)[picks[i]]);
    }
    return text;
  }

  std::vector<Column> columns_;
  std::vector<Shape> shapes_;
  Recipe recipe_;
  bool ragged_;
  DType dtype_, splits_type_;
};

// `read` checks what the op says of its recipe, and gives that as far as it is known.
Op Crossing(std::string_view name, std::string_view signature, absl::StatusOr<Recipe> (*read)(const NodeContext&)) {
  return Op(name, signature)
      .With(ListsTypes("sparse_types", kCrossable))
      .With(ListsTypes("dense_types", kCrossable))
      .ShapesRule([read](ShapeContext& c) {
        HR_RETURN_IF_ERROR(read(c).status());
        return CrossShapes(c);
      })
      .Cpu([read](PrepareContext& c) -> absl::StatusOr<Kernel> {
        HR_ASSIGN_OR_RETURN(std::vector<Column> columns, ColumnsOf(c.node()));
        HR_ASSIGN_OR_RETURN(Recipe recipe, read(c));
        return Crosser(c, std::move(columns), std::move(recipe));
      });
}

std::string OfSparse(std::string_view more_inputs, std::string_view type) {
  return absl::StrCat("indices: N * int64, values: sparse_types..., shapes: N * int64, dense_inputs: dense_types...",
                      more_inputs, " -> output_indices: int64, output_values: ", type, ", output_shape: int64");
}

// The type of the output decides whether to hash.
absl::StatusOr<Recipe> FromAttrs(const NodeContext& c) {
  HR_REQUIRE(c.attr<int64_t>("num_buckets") >= 0, "attr 'num_buckets' is negative");
  return Recipe{.buckets = c.attr<int64_t>("num_buckets"), .seed = c.attr<int64_t>("hash_key")};
}

void HashesByAttrs(Op& op) {
  op.Required<bool>("hashed_output").Required<int64_t>("num_buckets").Required<int64_t>("hash_key");
}

absl::StatusOr<Recipe> FromSeparator(const NodeContext& c) {
  HR_REQUIRE(c.input(-1).CouldBe({}), "'sep' must be a scalar, but has shape ", c.input(-1));
  return Recipe{.separator = c.value(-1) != nullptr ? *c.value(-1)->data<std::string>() : ""};
}

absl::StatusOr<Recipe> FromSalt(const NodeContext& c) {
  HR_REQUIRE(c.input(-3).CouldBe({}) && c.input(-2).CouldBe({}) && c.input(-1).CouldBe({2}),
             "'num_buckets' and 'strong_hash' must be scalars, and 'salt' a pair");
  Recipe recipe = {.buckets = c.ints(-3).value_or(Ints{0})[0]};
  const Ints salt = c.ints(-1).value_or(Ints{0, 0});
  if (c.value(-2) != nullptr && *c.value(-2)->data<bool>()) {
    recipe.salt = {static_cast<uint64_t>(salt[0]), static_cast<uint64_t>(salt[1])};
  }
  return recipe;
}

const RegisteredOp kCrosses[] = {
    Crossing("SparseCross", OfSparse("", "out_type"), FromAttrs)
        .With(HashesByAttrs)
        .Type("out_type", kCrossable)
        .Type("internal_type", kCrossable),
    Crossing("SparseCrossV2", OfSparse(", sep: string", "string"), FromSeparator).DecidedBy({"sep"}),
    Crossing("SparseCrossHashed", OfSparse(", num_buckets: int64, strong_hash: bool, salt: int64", "int64"), FromSalt)
        .DecidedBy({"num_buckets", "strong_hash", "salt"}),
    Crossing("RaggedCross",
             "ragged_values: ragged_values_types..., ragged_row_splits: ragged_splits_types..., "
             "sparse_indices: Nsparse * int64, sparse_values: sparse_values_types..., sparse_shape: Nsparse * int64, "
             "dense_inputs: dense_types... -> output_values: out_values_type, output_row_splits: out_row_splits_type",
             FromAttrs)
        .With(HashesByAttrs)
        .With(ListsTypes("ragged_values_types", kCrossable))
        .With(ListsTypes("ragged_splits_types", kIndexTypes))
        .With(ListsTypes("sparse_values_types", kCrossable))
        .Required<std::string>("input_order")
        .Type("out_values_type", kCrossable)
        .Type("out_row_splits_type", kIndexTypes),
};

}  // namespace
}  // namespace hr::ops
