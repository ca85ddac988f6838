// The ops that parse Examples and SequenceExamples. They differ only in how they list the features that they want.
#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_replace.h"
#include "core/io/example.h"
#include "ops/arguments.h"
#include "ops/common.h"
#include "ops/example_columns.h"

namespace hr::ops {
namespace {

using Layout = Column::Layout;
using Strings = std::vector<std::string>;

// The columns of one layout: the attr that lists their types, and the output lists that they fill.
struct Group {
  Layout layout;
  std::string_view prefix;  // of its keys, shapes and defaults
  std::string_view types;
  std::vector<std::string_view> outputs;

  bool sequence() const { return prefix.starts_with("feature_list"); }
  std::string Named(std::string_view part) const { return absl::StrCat(prefix, "_", part); }
};
using Groups = std::vector<Group>;

// The strings that an op takes as an attr, as one vector, or as a list of scalars. They are empty until they are known.
absl::StatusOr<Strings> ReadKeys(const NodeContext& c, const std::string& name, int64_t count) {
  Strings keys;
  if (const std::optional<Place> input = FindInputs(c.node(), name); !input) {
    keys = c.attr<Strings>(name);
  } else if (input->is_list) {
    for (int i = input->first; i < input->first + input->count; ++i) {
      HR_REQUIRE(c.input(i).CouldBe({}), "each of '", name, "' must be a scalar, but one has shape ", c.input(i));
      keys.push_back(c.value(i) != nullptr ? *c.value(i)->data<std::string>() : "");
    }
  } else {
    const Shape& shape = c.input(input->first);
    HR_REQUIRE(Dim(shape.num_elements()).CouldBe(count), "'", name, "' has shape ", shape, " for ", count, " types");
    keys.resize(count);
    if (const Tensor* value = c.value(input->first)) std::ranges::copy(value->values<std::string>(), keys.begin());
  }
  HR_REQUIRE(std::ssize(keys) == count, "'", name, "' has ", keys.size(), " keys for ", count, " types");
  return keys;
}

// The feature lists that may be missing are given by key, or else by a flag for each.
absl::Status MarkOptional(const NodeContext& c, absl::Span<Column> columns) {
  constexpr std::string_view kName = "feature_list_dense_missing_assumed_empty";
  absl::Span<const std::string> keys;
  if (const std::optional<Place> input = FindInputs(c.node(), kName); !input) {
    keys = c.attr<Strings>(kName);
  } else if (const Tensor* value = c.value(input->first); c.input_type(input->first) == kBool) {
    HR_REQUIRE(Dim(c.input(input->first).num_elements()).CouldBe(std::ssize(columns)), "'", kName, "' has shape ",
               c.input(input->first), " for ", columns.size(), " feature lists");
    for (size_t i = 0; value != nullptr && i < columns.size(); ++i) columns[i].may_be_missing = value->data<bool>()[i];
  } else if (value != nullptr) {
    keys = value->values<std::string>();
  }
  for (Column& column : columns) column.may_be_missing |= std::ranges::count(keys, column.key) > 0;
  return absl::OkStatus();
}

absl::Status AddColumns(const NodeContext& c, const Group& group, std::vector<Column>& all) {
  const int count = static_cast<int>(c.attr<std::vector<DType>>(group.types).size());
  HR_ASSIGN_OR_RETURN(const Strings keys, ReadKeys(c, group.Named("keys"), count));
  for (const std::string& key : keys) all.push_back({.layout = group.layout, .sequence = group.sequence(), .key = key});
  const absl::Span<Column> columns = absl::MakeSpan(all).last(count);
  for (const std::string_view name : group.outputs) {
    const Place place = FindOutputs(c.node(), group.Named(name));
    HR_REQUIRE(place.count == count, "its attrs ask for ", place.count, " of '", group.Named(name), "', but '",
               group.types, "' lists ", count, " types");
    for (int i = 0; i < count; ++i) columns[i].outputs.push_back(place.first + i);
  }
  if (group.layout != Layout::kDense) return absl::OkStatus();

  const auto& shapes = c.attr<std::vector<Shape>>(group.Named("shapes"));
  HR_REQUIRE(std::ssize(shapes) == count, "attr '", group.Named("shapes"), "' has ", shapes.size(), " shapes for ",
             count, " types");
  const std::optional<Place> defaults = FindInputs(c.node(), group.Named("defaults"));
  for (int i = 0; i < count; ++i) {
    columns[i].shape = shapes[i];
    columns[i].default_input = defaults ? defaults->first + i : -1;
  }
  return group.sequence() ? MarkOptional(c, columns) : absl::OkStatus();
}

absl::StatusOr<std::vector<Column>> ColumnsOf(const NodeContext& c, const Groups& groups) {
  std::vector<Column> columns;
  for (const Group& group : groups) HR_RETURN_IF_ERROR(AddColumns(c, group, columns));
  return columns;
}

int NamesInput(const Node& node) {
  return FindInputs(node, "names").value_or(FindInputs(node, "debug_name").value_or(Place{.first = -1})).first;
}

// `rank` is that of the records, or negative if they may be one or a vector.
Op Parsing(std::string_view name, std::string_view inputs, std::string_view outputs, int rank, const Groups& groups) {
  Op op(name, absl::StrCat("serialized: string, ", inputs, " -> ", outputs));
  for (const Group& group : groups) {
    if (std::ranges::count(OpRecord::Of(op).inputs, group.Named("keys"), &ArgRecord::name) > 0) {
      op.DecidedBy({group.Named("keys")});
    } else {
      op.Required<Strings>(group.Named("keys"));
    }
    if (group.layout == Layout::kDense) op.Required<std::vector<Shape>>(group.Named("shapes"));
    op.With(ListsTypes(group.types, FeatureValues::kTypes));
    if (group.layout == Layout::kRagged) op.With(ListsTypes(group.Named("split_types"), kIndexTypes));
  }
  return op.With(IndependentRows)
      .ShapesRule([rank, groups](ShapeContext& c) -> absl::Status {
        if (rank >= 0) HR_RETURN_IF_ERROR(c.RequireRank(0, rank));
        const int names = NamesInput(c.node());
        if (rank == 1) HR_RETURN_IF_ERROR(c.RequireRank(names, 1));
        if (names >= 0 && c.input(names).num_elements() > 0) {
          HR_REQUIRE(Dim(c.input(0).num_elements()).CouldBe(c.input(names).num_elements()), "there are names of shape ",
                     c.input(names), " for records of shape ", c.input(0));
        }
        HR_ASSIGN_OR_RETURN(const std::vector<Column> columns, ColumnsOf(c, groups));
        return InferColumns(c, rank >= 0 && !c.input(0).has_rank() ? Shape::OfRank(rank) : c.input(0), columns);
      })
      .Cpu([groups](PrepareContext& c) -> absl::StatusOr<Kernel> {
        HR_ASSIGN_OR_RETURN(std::vector<Column> columns, ColumnsOf(c, groups));
        return ColumnsKernel(c, std::move(columns), NamesInput(c.node()));
      })
      .NoGradient();
}

Group Sparse(std::string_view prefix, std::string_view types) {
  return {Layout::kSparse, prefix, types, {"indices", "values", "shapes"}};
}

std::string SparseOutputs(std::string_view prefix, std::string_view count) {
  return absl::StrReplaceAll("@_indices: # * int64, @_values: @_types..., @_shapes: # * int64, ",
                             {{"@", prefix}, {"#", count}});
}

Op OfExamples(std::string_view name, std::string_view inputs, std::string_view count, int rank, bool ragged = false) {
  Groups groups = {Sparse("sparse", "sparse_types"), {Layout::kDense, "dense", "Tdense", {"values"}}};
  std::string outputs = SparseOutputs("sparse", count) + "dense_values: Tdense...";
  if (ragged) {
    groups.push_back({Layout::kRagged, "ragged", "ragged_value_types", {"values", "row_splits"}});
    outputs += ", ragged_values: ragged_value_types..., ragged_row_splits: ragged_split_types...";
  }
  return Parsing(name, absl::StrCat(inputs, "dense_defaults: Tdense..."), outputs, rank, groups);
}

Op OfSequences(std::string_view name, std::string_view inputs, int rank, bool ragged = false) {
  const bool lengths = rank != 0;
  Groups groups = {Sparse("context_sparse", "context_sparse_types"),
                   {Layout::kDense, "context_dense", "Tcontext_dense", {"values"}},
                   Sparse("feature_list_sparse", "feature_list_sparse_types"),
                   {Layout::kDense, "feature_list_dense", "feature_list_dense_types", {"values"}}};
  std::string context =
      SparseOutputs("context_sparse", "Ncontext_sparse") + "context_dense_values: Tcontext_dense..., ";
  std::string lists = SparseOutputs("feature_list_sparse", "Nfeature_list_sparse") +
                      "feature_list_dense_values: feature_list_dense_types...";
  if (lengths) {
    groups.back().outputs.emplace_back("lengths");
    lists += ", feature_list_dense_lengths: Nfeature_list_dense * int64";
  }
  if (ragged) {
    groups.push_back({Layout::kRagged, "context_ragged", "context_ragged_value_types", {"values", "row_splits"}});
    groups.push_back({Layout::kRagged,
                      "feature_list_ragged",
                      "feature_list_ragged_value_types",
                      {"values", "outer_splits", "inner_splits"}});
    context +=
        absl::StrReplaceAll("@_values: @_value_types..., @_row_splits: @_split_types..., ", {{"@", "context_ragged"}});
    lists += absl::StrReplaceAll(
        ", @_values: @_value_types..., @_outer_splits: @_split_types..., @_inner_splits: @_split_types...",
        {{"@", "feature_list_ragged"}});
  }
  Op op = Parsing(name, inputs, context + lists, rank, groups);
  // Counts are zero and lists are empty by default, but for the keys.
  for (AttrRecord& attr : OpRecord::Of(op).attrs) attr.has_default = !attr.name.ends_with("_keys");
  return op;
}

const RegisteredOp kParsers[] = {
    OfExamples("ParseSingleExample", "", "num_sparse", 0),
    OfExamples("ParseExample", "names: string, sparse_keys: Nsparse * string, dense_keys: Ndense * string, ", "Nsparse",
               1),
    OfExamples("ParseExampleV2", "names: string, sparse_keys: string, dense_keys: string, ragged_keys: string, ",
               "num_sparse", -1, /*ragged=*/true),
    OfSequences("ParseSingleSequenceExample",
                "feature_list_dense_missing_assumed_empty: string, context_sparse_keys: Ncontext_sparse * string, "
                "context_dense_keys: Ncontext_dense * string, feature_list_sparse_keys: Nfeature_list_sparse * string, "
                "feature_list_dense_keys: Nfeature_list_dense * string, context_dense_defaults: Tcontext_dense..., "
                "debug_name: string",
                0)
        .DecidedBy({"feature_list_dense_missing_assumed_empty"}),
    OfSequences("ParseSequenceExample", "debug_name: string, context_dense_defaults: Tcontext_dense...", 1)
        .Required<Strings>("feature_list_dense_missing_assumed_empty")
        .Optional("Ncontext_dense", int64_t{0}),
    OfSequences("ParseSequenceExampleV2",
                "debug_name: string, context_sparse_keys: string, context_dense_keys: string, "
                "context_ragged_keys: string, feature_list_sparse_keys: string, feature_list_dense_keys: string, "
                "feature_list_ragged_keys: string, feature_list_dense_missing_assumed_empty: bool, "
                "context_dense_defaults: Tcontext_dense...",
                -1, /*ragged=*/true)
        .DecidedBy({"feature_list_dense_missing_assumed_empty"}),
};

}  // namespace
}  // namespace hr::ops
