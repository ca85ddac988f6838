// Ops that split strings into tokens, and make n-grams of those.
#include <limits>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "ops/mapping.h"
#include "ops/row_splits.h"

namespace hr::ops {
namespace {

using Tokens = std::vector<std::string_view>;

absl::Status SplitShapes(ShapeContext& c) {
  HR_RETURN_IF_ERROR(c.RequireRank(0, 1));
  c.set_output(0, {Dim(), 2});
  c.set_output(1, {Dim()});
  c.set_output(2, {2});
  return c.RequireRank(1, 0);
}

// `split(text, separator, tokens)` appends the tokens of one string. They become one row of a sparse matrix.
template <class Split>
absl::StatusOr<Kernel> Splitting(const NodeContext& c, Split split) {
  return [split, rows = c.input(0)[0]](RunContext& run) -> absl::Status {
    Tokens tokens;
    Ints starts(rows + 1);
    HR_RETURN_IF_ERROR(ForEach(run, rows, [&](int64_t row) {
      split(run.input<std::string>(0)[row], *run.input<std::string>(1), tokens);
      starts[row + 1] = std::ssize(tokens);
    }));
    HR_RETURN_IF_ERROR(run.AllocateOutput(0, kInt64, {std::ssize(tokens), 2}));
    HR_RETURN_IF_ERROR(run.AllocateOutput(1, kString, {std::ssize(tokens)}));
    std::ranges::copy(tokens, run.output<std::string>(1));
    int64_t* index = run.output<int64_t>(0);
    int64_t longest = 0;
    for (int64_t row = 0; row < rows; ++row) {
      const int64_t length = starts[row + 1] - starts[row];
      longest = std::max(longest, length);
      for (int64_t column = 0; column < length; ++column) {
        *index++ = row;
        *index++ = column;
      }
    }
    std::ranges::copy(Ints{rows, longest}, run.output<int64_t>(2));
    return absl::OkStatus();
  };
}

// At any one of the delimiters, or into single bytes if there are none.
void SplitAtAny(std::string_view text, std::string_view delimiters, bool skip_empty, Tokens& tokens) {
  if (text.empty()) return;
  for (const std::string_view token : absl::StrSplit(text, absl::ByAnyChar(delimiters))) {
    if (!token.empty() || !skip_empty) tokens.push_back(token);
  }
}

// At the whole separator, or at runs of white space if it is empty. A negative limit is none.
void SplitAt(std::string_view text, std::string_view separator, int64_t limit, Tokens& tokens) {
  if (separator.empty() && limit != 0) text = absl::StripLeadingAsciiWhitespace(text);
  for (int64_t splits = 0; splits != limit; ++splits) {
    if (separator.empty() && text.empty()) return;
    const size_t end =
        separator.empty() ? std::ranges::find_if(text, absl::ascii_isspace) - text.begin() : text.find(separator);
    if (end == std::string_view::npos) break;
    tokens.push_back(text.substr(0, end));
    text.remove_prefix(end + separator.size());
    if (separator.empty()) text = absl::StripLeadingAsciiWhitespace(text);
  }
  tokens.push_back(text);
}

const RegisteredOp kSplit =
    Op("StringSplit", "input: string, delimiter: string -> indices: int64, values: string, shape: int64")
        .Optional("skip_empty", true)
        .ShapesRule(SplitShapes)
        .Cpu([](PrepareContext& c) {
          return Splitting(
              c, [skip = c.attr<bool>("skip_empty")](std::string_view text, std::string_view delimiters,
                                                     Tokens& tokens) { SplitAtAny(text, delimiters, skip, tokens); });
        });

const RegisteredOp kSplitV2 =
    Op("StringSplitV2", "input: string, sep: string -> indices: int64, values: string, shape: int64")
        .Optional("maxsplit", int64_t{-1})
        .ShapesRule(SplitShapes)
        .Cpu([](PrepareContext& c) {
          return Splitting(
              c, [limit = c.attr<int64_t>("maxsplit")](std::string_view text, std::string_view separator,
                                                       Tokens& tokens) { SplitAt(text, separator, limit, tokens); });
        });

// An n-gram is a window on a row of tokens that is padded at both ends.
class NGrams {
 public:
  explicit NGrams(const NodeContext& c)
      : widths_(c.attr<Ints>("ngram_widths")),
        pad_width_(c.attr<int64_t>("pad_width")),
        keeps_short_(c.attr<bool>("preserve_short_sequences")),
        separator_(c.attr<std::string>("separator")),
        left_(c.attr<std::string>("left_pad")),
        right_(c.attr<std::string>("right_pad")) {}

  struct Windows {
    int64_t width;
    int64_t padding;
    int64_t count;
  };

  // Those of a row of this length.
  absl::InlinedVector<Windows, 4> Plan(int64_t length) const {
    absl::InlinedVector<Windows, 4> plan;
    for (const int64_t width : widths_) {
      const int64_t padding = pad_width_ < 0 ? width - 1 : std::min(pad_width_, width - 1);
      if (const int64_t count = length + 2 * padding - width + 1; count > 0) plan.push_back({width, padding, count});
    }
    if (plan.empty() && keeps_short_ && length > 0) plan.push_back({length + 2 * pad_width_, pad_width_, 1});
    return plan;
  }

  // At least the memory that they take, if no token is longer than this. It bounds their time too.
  Dim Bytes(const Windows& windows, size_t longest) const {
    const Dim each = std::ssize(separator_) + static_cast<int64_t>(std::max({longest, left_.size(), right_.size()}));
    return windows.count * (sizeof(std::string) + windows.width * (each + 1));
  }

  void Join(absl::Span<const std::string> row, int64_t begin, int64_t width, std::string& text) const {
    for (int64_t at = begin; at < begin + width; ++at) {
      absl::StrAppend(&text, at > begin ? separator_ : std::string_view(),
                      at < 0                 ? left_
                      : at < std::ssize(row) ? row[at]
                                             : right_);
    }
  }

 private:
  Ints widths_;
  int64_t pad_width_;
  bool keeps_short_;
  std::string separator_;
  std::string left_;
  std::string right_;
};

absl::Status MakeNGrams(RunContext& run, const NGrams& ngrams, const Ints& splits, Ints& starts) {
  const auto row_at = [&](int64_t i) {
    return absl::MakeConstSpan(run.input<std::string>(0) + splits[i], splits[i + 1] - splits[i]);
  };
  // As in TensorFlow, a batch without any token has no n-grams, not even of padding alone.
  const int64_t rows = splits.empty() || splits.back() == 0 ? 0 : std::ssize(splits) - 1;
  Dim bytes = 0;
  for (int64_t i = 0; i < rows; ++i) {
    size_t longest = 0;
    for (const std::string& token : row_at(i)) longest = std::max(longest, token.size());
    starts[i + 1] = starts[i];
    for (const NGrams::Windows& windows : ngrams.Plan(std::ssize(row_at(i)))) {
      starts[i + 1] += windows.count;
      bytes = bytes + ngrams.Bytes(windows, longest);
    }
    HR_RETURN_IF_ERROR(CheckRoom(bytes));
  }
  HR_RETURN_IF_ERROR(run.AllocateOutput(0, kString, {rows > 0 ? starts.back() : 0}));
  std::string* text = run.output<std::string>(0);
  return ForEach(run, rows, [&](int64_t i) -> absl::Status {
    for (const NGrams::Windows& windows : ngrams.Plan(std::ssize(row_at(i)))) {
      HR_RETURN_IF_ERROR(ForEach(
          run, windows.count, [&](int64_t k) { ngrams.Join(row_at(i), k - windows.padding, windows.width, *text++); }));
    }
    return absl::OkStatus();
  });
}

absl::Status NGramsShapes(ShapeContext& c) {
  constexpr int64_t kWidest = std::numeric_limits<int32_t>::max();
  const auto& widths = c.attr<Ints>("ngram_widths");
  const int64_t pad_width = c.attr<int64_t>("pad_width");
  for (const int64_t width : widths) HR_REQUIRE(width > 0 && width <= kWidest, "an n-gram cannot be ", width, " wide");
  HR_REQUIRE(pad_width <= kWidest, "attr 'pad_width' must be at most ", kWidest);
  HR_REQUIRE(pad_width >= 0 || !widths.empty() || !c.attr<bool>("preserve_short_sequences"),
             "attr 'pad_width' must not be negative if there are no widths");
  HR_ASSIGN_OR_RETURN(const Shape splits, c.WithRank(1, 1));
  c.set_output(0, {Dim()});
  c.set_output(1, splits);
  return c.RequireRank(0, 1);
}

const RegisteredOp kNGrams =
    Op("StringNGrams", "data: string, data_splits: Tsplits -> ngrams: string, ngrams_splits: Tsplits")
        .Required<std::string>("separator")
        .Required<Ints>("ngram_widths")
        .Required<std::string>("left_pad")
        .Required<std::string>("right_pad")
        .Required<int64_t>("pad_width")
        .Required<bool>("preserve_short_sequences")
        .Type("Tsplits", kIndexTypes, kInt64)
        .ShapesRule(NGramsShapes)
        .Cpu([](PrepareContext& c) -> absl::StatusOr<Kernel> {
          return [ngrams = NGrams(c), total = c.input(0)[0], count = c.input(1)[0],
                  dtype = c.input_type(1)](RunContext& run) -> absl::Status {
            HR_ASSIGN_OR_RETURN(const Ints splits, ReadSplits(run, 1, dtype, count, total));
            Ints starts(count);
            HR_RETURN_IF_ERROR(MakeNGrams(run, ngrams, splits, starts));
            return WriteSplits(run, 1, dtype, starts);
          };
        });

}  // namespace
}  // namespace hr::ops
