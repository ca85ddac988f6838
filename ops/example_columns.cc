#include "ops/example_columns.h"

#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/escaping.h"
#include "core/elements.h"
#include "core/io/example.h"
#include "ops/sparse.h"

namespace hr::ops {
namespace {

using Layout = Column::Layout;

int ValuesOutput(const Column& column) { return column.outputs[column.layout == Layout::kSparse ? 1 : 0]; }
bool IsPadded(const Column& column) { return column.shape.rank() > 0 && column.shape[0] < 0; }

absl::Status InferDense(ShapeContext& c, const Shape& batch, const Column& column) {
  const Shape& shape = column.shape;
  HR_REQUIRE(shape.has_rank() && shape.Sub(IsPadded(column) && !column.sequence ? 1 : 0).known(),
             "a dense feature cannot have the shape ", shape);
  if (column.default_input >= 0) {
    const Shape& given = c.input(column.default_input);
    if (IsPadded(column)) {
      HR_REQUIRE(Dim(given.num_elements()).CouldBe(1), "a feature of shape ", shape,
                 " needs one value to be padded with, but its default has shape ", given);
    } else {
      HR_REQUIRE(given.num_elements() <= 0 || given == shape, "a feature of shape ", shape, " has a default of shape ",
                 given);
    }
  }
  c.set_output(column.outputs[0], Shape(batch).Append(column.sequence ? Shape::OfRank(1) : Shape()).Append(shape));
  if (column.outputs.size() > 1) c.set_output(column.outputs[1], batch);
  return absl::OkStatus();
}

// A column, with all that a run needs to know of it.
struct Target : Column {
  Target(const NodeContext& c, Column column)
      : Column(std::move(column)),
        dtype(c.output_type(ValuesOutput(*this))),
        last_type(c.output_type(outputs.back())),
        item(shape.Sub(IsPadded(*this) ? 1 : 0)),
        width(item.num_elements()),
        has_default(default_input >= 0 && c.input(default_input).num_elements() > 0),
        batch(c.input(0)) {}

  DType dtype, last_type;
  Shape item;  // of a dense column: what a record or a step holds once, or a number of times if it is padded
  int64_t width;
  bool has_default;
  Shape batch;       // a scalar or a vector
  int64_t slot = 0;  // the place of its key among the distinct ones
};

// Decodes one column, record by record, and then writes its outputs.
class Reader {
 public:
  Reader(const Target& target, RunContext& run) : t_(target), run_(run), values_(target.dtype) {}

  absl::Status Read(std::optional<std::string_view> bytes) {
    HR_RETURN_IF_ERROR(t_.sequence ? ReadSequence(bytes) : ReadFeature(bytes.value_or("")));
    records_.push_back(t_.sequence ? std::ssize(rows_) - 1 : values_.size());
    return absl::OkStatus();
  }

  absl::Status Write() {
    if (t_.layout == Layout::kDense) return WriteDense();
    HR_RETURN_IF_ERROR(run_.AllocateOutput(ValuesOutput(t_), t_.dtype, {values_.size()}));
    values_.CopyTo(0, values_.size(), run_.output(ValuesOutput(t_)));
    if (t_.layout == Layout::kSparse) return WriteIndices();
    FindConverter(kInt64, t_.last_type)(records_.data(), run_.output(t_.outputs[1]), records_.size());
    return t_.sequence ? EmitInts(run_, t_.outputs[2], t_.last_type, rows_) : absl::OkStatus();
  }

 private:
  absl::Status ReadFeature(std::string_view feature) {
    const int64_t before = values_.size();
    HR_ASSIGN_OR_RETURN(const bool present, values_.Append(feature));
    if (t_.layout != Layout::kDense) return absl::OkStatus();
    const int64_t count = values_.size() - before;
    if (IsPadded(t_)) {
      HR_REQUIRE(t_.width > 0 ? count % t_.width == 0 : count == 0, "it has ", count,
                 " values, which do not fill the shape ", t_.shape);
    } else if (present || t_.sequence) {
      HR_REQUIRE(count == t_.width, "it has ", count, " values, but the shape ", t_.shape, " takes ", t_.width);
    } else {
      HR_REQUIRE(t_.has_default, "it is missing, and has no default");
    }
    return absl::OkStatus();
  }

  absl::Status ReadSequence(std::optional<std::string_view> steps) {
    HR_REQUIRE(steps || t_.layout != Layout::kDense || t_.may_be_missing, "it is missing, and is not allowed to be");
    return ForEachStep(steps.value_or(""), [&](std::string_view feature) {
      const absl::Status status = ReadFeature(feature);
      if (!status.ok()) return Annotate(status, absl::StrCat("step ", std::ssize(rows_) - 1 - records_.back()));
      rows_.push_back(values_.size());
      return absl::OkStatus();
    });
  }

  absl::Status WriteDense() {
    int64_t items = 1;
    if (t_.sequence || IsPadded(t_)) {
      items = LongestRow(records_) / (t_.sequence ? 1 : std::max<int64_t>(t_.width, 1));
      HR_RETURN_IF_ERROR(run_.AllocateOutput(t_.outputs[0], t_.dtype, Shape(t_.batch).Append(items).Append(t_.item)));
    }
    const void* fallback = t_.has_default ? run_.input(t_.default_input) : nullptr;
    const int64_t size = SizeOf(t_.dtype), room = items * t_.width, scale = t_.sequence ? t_.width : 1;
    for (size_t i = 0; i + 1 < records_.size(); ++i) {
      const int64_t length = records_[i + 1] - records_[i], count = length * scale;
      char* to = run_.output<char>(t_.outputs[0]) + i * room * size;
      values_.CopyTo(records_[i] * scale, count, to);
      if (t_.sequence || IsPadded(t_)) {
        FillElements(t_.dtype, fallback, to + count * size, room - count);
      } else if (count < room) {
        CopyElements(t_.dtype, fallback, to, room);
      }
      if (t_.outputs.size() > 1) run_.output<int64_t>(t_.outputs[1])[i] = length;
    }
    return absl::OkStatus();
  }

  absl::Status WriteIndices() {
    const bool batched = t_.batch.rank() > 0;
    Ints shape = t_.batch.sizes();
    shape.push_back(LongestRow(records_));
    if (t_.sequence) shape.push_back(LongestRow(rows_));
    std::ranges::copy(shape, run_.output<int64_t>(t_.outputs[2]));
    HR_RETURN_IF_ERROR(run_.AllocateOutput(t_.outputs[0], kInt64, {values_.size(), std::ssize(shape)}));
    int64_t* index = run_.output<int64_t>(t_.outputs[0]);
    for (int64_t record = 0; record + 1 < std::ssize(records_); ++record) {
      for (int64_t row = records_[record]; row < records_[record + 1]; ++row) {
        for (int64_t i = 0; i < (t_.sequence ? rows_[row + 1] - rows_[row] : 1); ++i) {
          if (batched) *index++ = record;
          *index++ = row - records_[record];
          if (t_.sequence) *index++ = i;
        }
      }
    }
    return absl::OkStatus();
  }

  const Target& t_;
  RunContext& run_;
  FeatureValues values_;
  Ints records_ = {0};  // where each record starts: among the values, or for a sequence among the steps
  Ints rows_ = {0};     // where each step starts among the values
};

// First finds the wanted features in each record, and then decodes each column. Both are done in parallel.
class Parser {
 public:
  Parser(PrepareContext& c, std::vector<Column> columns, int names_input)
      : count_(c.input(0).num_elements()),
        names_input_(names_input >= 0 && c.input(names_input).num_elements() == count_ ? names_input : -1) {
    targets_.reserve(columns.size());
    for (Column& column : columns) {
      Target& target = targets_.emplace_back(c, std::move(column));
      auto& slots = slots_[target.sequence ? 1 : 0];
      target.slot = slots.try_emplace(target.key, slots_[0].size() + slots_[1].size()).first->second;
    }
    width_ = std::ssize(slots_[0]) + std::ssize(slots_[1]);
    found_ = c.Reserve(Dim(count_) * width_ * static_cast<int64_t>(sizeof(Found)));
    intact_ = c.Reserve(count_);
  }

  absl::Status operator()(RunContext& run) const {
    constexpr int64_t kCyclesPerFeature = 100;
    bool* intact = run.scratch<bool>(intact_);
    run.ParallelFor(count_, width_ * kCyclesPerFeature, [&](int64_t begin, int64_t end, int) {
      for (int64_t i = begin; i < end; ++i) intact[i] = Scan(run.input<std::string>(0)[i], FoundIn(run, i));
    });
    if (run.Stopped()) return absl::OkStatus();
    for (int64_t i = 0; i < count_; ++i) {
      const std::string_view record = run.input<std::string>(0)[i];
      HR_REQUIRE(intact[i], Describe(run, i), " is not a serialized ", slots_[1].empty() ? "" : "Sequence",
                 "Example: its ", record.size(), " bytes start with '", absl::CHexEscape(record.substr(0, 24)), "'");
    }
    absl::InlinedVector<absl::Status, 32> results(targets_.size());
    run.ParallelFor(std::ssize(targets_), count_ * kCyclesPerFeature, [&](int64_t begin, int64_t end, int) {
      for (int64_t i = begin; i < end; ++i) results[i] = Decode(run, targets_[i]);
    });
    const auto* failure = std::ranges::find_if_not(results, &absl::Status::ok);
    return failure == results.end() ? absl::OkStatus() : *failure;
  }

 private:
  using Found = std::optional<std::string_view>;

  Found* FoundIn(const RunContext& run, int64_t record) const { return run.scratch<Found>(found_) + record * width_; }

  bool Scan(std::string_view record, Found* found) const {
    std::uninitialized_fill_n(found, width_, std::nullopt);
    const auto scan = [&](FeatureMap map, const auto& slots) {
      return ForEachFeature(record, map, [&](std::string_view key, std::string_view value) {
        if (const auto slot = slots.find(key); slot != slots.end()) found[slot->second] = value;
      });
    };
    return scan(FeatureMap::kFeatures, slots_[0]) && (slots_[1].empty() || scan(FeatureMap::kFeatureLists, slots_[1]));
  }

  absl::Status Decode(RunContext& run, const Target& target) const {
    Reader reader(target, run);
    for (int64_t i = 0; i < count_; ++i) {
      if (const absl::Status status = reader.Read(FoundIn(run, i)[target.slot]); !status.ok()) {
        return Annotate(status, absl::StrCat(Describe(run, i), target.sequence ? ", feature list '" : ", feature '",
                                             absl::Utf8SafeCHexEscape(target.key), "'"));
      }
    }
    return reader.Write();
  }

  std::string Describe(const RunContext& run, int64_t record) const {
    const std::string name = names_input_ < 0 ? "" : absl::CHexEscape(run.input<std::string>(names_input_)[record]);
    return absl::StrCat("example ", record, name.empty() ? "" : absl::StrCat(" ('", name, "')"));
  }

  int64_t count_;
  int names_input_;
  std::vector<Target> targets_;
  std::array<absl::flat_hash_map<std::string, int64_t>, 2> slots_;  // by key: of features, and of feature lists
  int64_t width_ = 0;
  int64_t found_ = 0;
  int64_t intact_ = 0;
};

}  // namespace

absl::Status InferColumns(ShapeContext& c, const Shape& batch, const std::vector<Column>& columns) {
  HR_REQUIRE(batch.rank() <= 1, "'serialized' must be a scalar or a vector, but has shape ", batch);
  for (const Column& column : columns) {
    const Ints& outputs = column.outputs;
    if (column.layout == Layout::kDense) {
      HR_RETURN_IF_ERROR(InferDense(c, batch, column));
      continue;
    }
    c.set_output(ValuesOutput(column), Shape::OfRank(1));
    if (column.layout == Layout::kSparse) {
      const Dim rank = Dim(batch.rank()) + (column.sequence ? 2 : 1);
      c.set_output(outputs[0], {Dim(), rank});
      c.set_output(outputs[2], {rank});
    } else {
      c.set_output(outputs[1], {Dim(batch.num_elements()) + 1});
      if (column.sequence) c.set_output(outputs[2], Shape::OfRank(1));
    }
  }
  return absl::OkStatus();
}

Kernel ColumnsKernel(PrepareContext& c, std::vector<Column> columns, int names_input) {
  return Parser(c, std::move(columns), names_input);
}

}  // namespace hr::ops
