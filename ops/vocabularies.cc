// Fills a static table from a text file, with one entry on each line.
#include <mutex>

#include "absl/strings/str_split.h"
#include "ops/files.h"
#include "ops/mapping.h"
#include "ops/numerals.h"
#include "ops/table_handles.h"

namespace hr::ops {
namespace {

// What an index may name, besides a column.
constexpr int64_t kLineNumber = -1;
constexpr int64_t kWholeLine = -2;

using Lines = std::vector<std::string_view>;

struct Format {
  int64_t key_index;
  int64_t value_index;
  int64_t lines;  // -1 for all
  char delimiter;
  int64_t offset;
};

absl::StatusOr<Format> FormatOf(const NodeContext& c) {
  const auto& delimiter = c.attr<std::string>("delimiter");
  HR_REQUIRE(delimiter.size() == 1, "attr 'delimiter' must be one byte, but is ", Quoted(delimiter));
  const Format format = {c.attr<int64_t>("key_index"), c.attr<int64_t>("value_index"), c.attr<int64_t>("vocab_size"),
                         delimiter[0], c.attr<int64_t>("offset")};
  HR_REQUIRE(std::min(format.key_index, format.value_index) >= kWholeLine,
             "attrs 'key_index' and 'value_index' must be at least -2");
  HR_REQUIRE(format.lines >= -1, "attr 'vocab_size' must be at least -1");
  return format;
}

absl::StatusOr<Lines> SplitLines(std::string_view text, int64_t wanted) {
  Lines lines;
  while (!text.empty() && std::ssize(lines) != wanted) {
    lines.push_back(text.substr(0, text.find('\n')));
    HR_REQUIRE(!lines.back().empty(), "line ", lines.size(), " is empty");
    text.remove_prefix(std::min(lines.back().size() + 1, text.size()));
  }
  HR_REQUIRE(wanted < 0 || std::ssize(lines) == wanted, "'vocab_size' is ", wanted, ", but there are only ",
             lines.size(), " lines");
  if (lines.empty()) return absl::OutOfRangeError("it has no entries");
  return lines;
}

absl::StatusOr<std::string_view> Field(std::string_view line, int64_t index, char delimiter) {
  if (index == kWholeLine) return line;
  for (int64_t column = 0; const std::string_view field : absl::StrSplit(line, delimiter)) {
    if (column++ == index) return field;
  }
  return Invalid(Quoted(line), " has no column ", index);
}

absl::Status SetField(std::string_view line, int64_t index, const Format& format, const Tensor& column, int64_t i) {
  HR_ASSIGN_OR_RETURN(const std::string_view field, Field(line, index, format.delimiter));
  if (column.dtype() == kString) {
    column.data<std::string>()[i] = field;
    return absl::OkStatus();
  }
  HR_RETURN_IF_ERROR(ParseNumber(field, column.dtype(), column.View({}, i).raw()));
  // As in TensorFlow, the offset moves line numbers and int32 fields, and no others.
  if (column.dtype() == kInt32) column.data<int32_t>()[i] += static_cast<int32_t>(format.offset);
  return absl::OkStatus();
}

absl::StatusOr<Tensor> Column(RunContext& run, const Lines& lines, int64_t index, const Format& format, DType dtype) {
  const DTypeSet whole = kIndexTypes | DTypeSet{kString};
  const DTypeSet allowed = index == kLineNumber ? DTypeSet{kInt64} : index == kWholeLine ? whole : whole | kParsedTypes;
  HR_REQUIRE(allowed.contains(dtype), "index ", index, " gives one of ", allowed.ToString(), ", but the table wants ",
             dtype);
  HR_ASSIGN_OR_RETURN(Tensor column, Tensor::Allocate(dtype, {std::ssize(lines)}));
  HR_RETURN_IF_ERROR(ForEach(run, std::ssize(lines), [&](int64_t i) {
    if (index == kLineNumber) {
      column.data<int64_t>()[i] = i + format.offset;
      return absl::OkStatus();
    }
    const absl::Status status = SetField(lines[i], index, format, column, i);
    return status.ok() ? status : Annotate(status, absl::StrCat("line ", i + 1));
  }));
  return column;
}

// A table that is filled already stays as it is, whatever the file holds: several nodes may share it.
absl::Status Fill(RunContext& run, Table& table, std::string text, const Format& format) {
  const std::unique_lock lock(table.mutex);
  if (table.size() > 0) return absl::OkStatus();
  std::erase(text, '\r');
  HR_ASSIGN_OR_RETURN(const Lines lines, SplitLines(text, format.lines));
  HR_ASSIGN_OR_RETURN(const Tensor keys, Column(run, lines, format.key_index, format, table.type().key));
  HR_ASSIGN_OR_RETURN(const Tensor values, Column(run, lines, format.value_index, format, table.type().value));
  return table.Import(keys, values);
}

absl::StatusOr<Kernel> PrepareFill(PrepareContext& c) {
  return [format = FormatOf(c).value(), access = Preparation::Of(c).resources->files](RunContext& run) -> absl::Status {
    HR_ASSIGN_OR_RETURN(Table * table, ObjectInput<Table>(run, 0, "a table"));
    HR_REQUIRE(table->is_static(), "only a static table can be initialized");
    const std::string& path = *run.input<std::string>(1);
    HR_REQUIRE(!path.empty(), "the name of the vocabulary file is empty");
    absl::StatusOr<std::string> text = ReadAllowedFile(access, path);
    if (!text.ok()) return Annotate(text.status(), "the table needs its vocabulary file");
    return Annotate(Fill(run, *table, *std::move(text), format), absl::StrCat("the vocabulary file '", path, "'"));
  };
}

const TableUser kFromTextFile("InitializeTableFromTextFile", ", filename: string ->", [](Op& op) {
  op.Required<int64_t>("key_index")
      .Required<int64_t>("value_index")
      .Optional("vocab_size", int64_t{-1})
      .Optional("delimiter", std::string("\t"))
      .Optional("offset", int64_t{0})
      .ShapesRule([](ShapeContext& c) {
        HR_RETURN_IF_ERROR(c.RequireRank(1, 0));
        return FormatOf(c).status();
      })
      .Cpu(PrepareFill);
});

}  // namespace
}  // namespace hr::ops
