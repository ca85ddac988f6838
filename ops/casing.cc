// Lower and upper case, in ASCII or by Unicode's full rules for no language in particular.
#include <utf8proc.h>

#include <array>

#include "absl/strings/ascii.h"
#include "core/io/utf8.h"
#include "ops/encodings.h"
#include "ops/mapping.h"

namespace hr::ops {
namespace {

using Codes = absl::Span<const int32_t>;

// Unicode's property Case_Ignorable: marks, modifiers, and the punctuation that occurs within words.
bool IsCaseIgnorable(int32_t code) {
  constexpr std::u32string_view kWithinWords =
      U"'.:\u00B7\u0387\u055F\u05F4\u2018\u2019\u2024\u2027\uFE13\uFE52\uFE55\uFF07\uFF0E\uFF1A";
  const utf8proc_category_t kind = utf8proc_category(code);
  return kind == UTF8PROC_CATEGORY_MN || kind == UTF8PROC_CATEGORY_ME || kind == UTF8PROC_CATEGORY_CF ||
         kind == UTF8PROC_CATEGORY_LM || kind == UTF8PROC_CATEGORY_SK ||
         kWithinWords.find(static_cast<char32_t>(code)) != std::u32string_view::npos;
}

bool IsCased(int32_t code) {
  const utf8proc_category_t kind = utf8proc_category(code);
  return kind == UTF8PROC_CATEGORY_LU || kind == UTF8PROC_CATEGORY_LL || kind == UTF8PROC_CATEGORY_LT ||
         utf8proc_tolower(code) != code || utf8proc_toupper(code) != code || code == U'ª' || code == U'º';
}

bool HasCasedNeighbour(Codes codes, int64_t at, int step) {
  for (at += step; at >= 0 && at < std::ssize(codes); at += step) {
    if (!IsCaseIgnorable(codes[at])) return IsCased(codes[at]);
  }
  return false;
}

void AppendLower(Codes codes, int64_t at, std::string& text) {
  const int32_t code = codes[at];
  const bool final_sigma = code == U'Σ' && HasCasedNeighbour(codes, at, -1) && !HasCasedNeighbour(codes, at, 1);
  AppendUtf8(final_sigma ? U'ς' : utf8proc_tolower(code), text);
  if (code == U'İ') AppendUtf8(U'\u0307', text);  // it keeps its dot
}

// The letters whose capital is several letters, such as ß and ﬁ, are those that fold to several.
void AppendUpper(Codes codes, int64_t at, std::string& text) {
  const int32_t code = codes[at];
  std::array<int32_t, 3> folded = {};
  const auto count = utf8proc_decompose_char(code, folded.data(), folded.size(), UTF8PROC_CASEFOLD, nullptr);
  const bool expands = count > 1 && count <= folded.size() && utf8proc_category(code) != UTF8PROC_CATEGORY_LU;
  for (const int32_t part : expands ? Codes(folded.data(), count) : codes.subspan(at, 1)) {
    AppendUtf8(utf8proc_toupper(part), text);
  }
}

struct Case {
  void (*ascii)(std::string*);
  void (*append)(Codes, int64_t, std::string&);
};

// As in TensorFlow, the text ends at a NUL.
void RecaseUtf8(Case to, std::string& text) {
  text.resize(std::min(text.find('\0'), text.size()));
  if (std::ranges::all_of(text, absl::ascii_isascii)) return to.ascii(&text);
  std::vector<int32_t> codes;
  for (Decoder decoder(text); !decoder.done();) {
    const int32_t code = decoder.Next();
    codes.push_back(code == kMalformed ? kReplacementCode : code);
  }
  text.clear();
  for (int64_t at = 0; at < std::ssize(codes); ++at) to.append(codes, at, text);
}

Op Recasing(std::string_view name, Case to) {
  return Op(name, "input: string -> output: string")
      .Choice("encoding", {"", "utf-8"})
      .With(IndependentElements)
      .ShapeRule(SameAsInput)
      .Cpu([to](PrepareContext& c) {
        const bool ascii = c.attr<std::string>("encoding").empty();
        return Mapping(c, [to, ascii](const std::string& text, std::string& result) {
          result = text;
          ascii ? to.ascii(&result) : RecaseUtf8(to, result);
        });
      });
}

const RegisteredOp kLower = Recasing("StringLower", {absl::AsciiStrToLower, AppendLower});
const RegisteredOp kUpper = Recasing("StringUpper", {absl::AsciiStrToUpper, AppendUpper});

}  // namespace
}  // namespace hr::ops
