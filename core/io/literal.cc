#include "core/io/literal.h"

#include <cmath>
#include <limits>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "core/dispatch.h"
#include "core/elements.h"
#include "core/quantized.h"

namespace hr {
namespace {

// Splits nested lists into their shape and their words.
class Splitter {
 public:
  explicit Splitter(std::string_view text) : rest_(text) {}

  absl::Status Split() {
    HR_RETURN_IF_ERROR(Item(0));
    SkipSpace();
    HR_REQUIRE(rest_.empty(), "unexpected '", rest_.substr(0, 20), "' after the value; a list needs [brackets]");
    return absl::OkStatus();
  }

  Ints sizes;
  std::vector<std::string> words;

 private:
  void SkipSpace() { rest_ = absl::StripLeadingAsciiWhitespace(rest_); }

  absl::Status Item(size_t depth) {
    SkipSpace();
    if (!absl::ConsumePrefix(&rest_, "[")) {
      HR_REQUIRE(depth == sizes.size(), "its lists are nested to different depths");
      return Word();
    }
    HR_REQUIRE(depth < Shape::kMaxRank, "its lists are nested too deeply");
    if (depth == sizes.size()) {
      HR_REQUIRE(words.empty(), "its lists are nested to different depths");
      sizes.push_back(-1);
    }
    int64_t count = 0;
    for (SkipSpace(); !absl::ConsumePrefix(&rest_, "]"); SkipSpace(), ++count) {
      HR_REQUIRE(!rest_.empty(), "a ']' is missing");
      HR_RETURN_IF_ERROR(Item(depth + 1));
      SkipSpace();
      absl::ConsumePrefix(&rest_, ",");
    }
    HR_REQUIRE(Dim(sizes[depth]).CouldBe(count), "its lists differ in length: ", sizes[depth], " and ", count);
    sizes[depth] = count;
    return absl::OkStatus();
  }

  absl::Status Word() {
    if (rest_.starts_with('"') || rest_.starts_with('\'')) {
      size_t end = 1;
      while (end < rest_.size() && rest_[end] != rest_[0]) end += rest_[end] == '\\' ? 2 : 1;
      HR_REQUIRE(end < rest_.size(), "a closing quote is missing");
      std::string error;
      HR_REQUIRE(absl::CUnescape(rest_.substr(1, end - 1), &words.emplace_back(), &error), error);
      rest_.remove_prefix(end + 1);
      return absl::OkStatus();
    }
    const std::string_view word = rest_.substr(0, rest_.find_first_of("[], \t\r\n"));
    HR_REQUIRE(!word.empty(), "a value is missing");
    words.emplace_back(word);
    rest_.remove_prefix(word.size());
    return absl::OkStatus();
  }

  std::string_view rest_;
};

bool ParseWord(std::string_view word, bool& x) {
  x = word == "1" || absl::EqualsIgnoreCase(word, "true");
  return x || word == "0" || absl::EqualsIgnoreCase(word, "false");
}
bool ParseWord(std::string_view word, float& x) { return absl::SimpleAtof(word, &x); }
bool ParseWord(std::string_view word, double& x) { return absl::SimpleAtod(word, &x); }

template <std::integral T>
bool ParseWord(std::string_view word, T& x) {
  absl::int128 wide = 0;
  if (!absl::SimpleAtoi(word, &wide)) {
    double real = 0;  // 3.0 and 1e3 are whole numbers too
    if (!ParseWord(word, real) || real != std::trunc(real) || std::abs(real) > 0x1p53) return false;
    wide = static_cast<int64_t>(real);
  }
  x = static_cast<T>(wide);
  return wide == x;
}

template <class T>
bool ParseWord(std::string_view word, std::complex<T>& x) {
  T real = 0, imaginary = 0;
  bool ok = false;
  if (absl::ConsumeSuffix(&word, "j")) {
    size_t sign = word.find_last_of("+-");
    if (sign != word.npos && sign > 0 && absl::ascii_tolower(word[sign - 1]) == 'e') {
      sign = word.find_last_of("+-", sign - 1);
    }
    if (sign == word.npos) sign = 0;
    ok = ParseWord(word.substr(sign), imaginary) && (sign == 0 || ParseWord(word.substr(0, sign), real));
  } else {
    ok = ParseWord(word, real);
  }
  x = {real, imaginary};
  return ok;
}

absl::StatusOr<Tensor> ToTensor(const Splitter& parts, DType dtype) {
  HR_ASSIGN_OR_RETURN(Tensor tensor,
                      Tensor::Allocate(kHalves.contains(dtype) ? kFloat : PlainType(dtype), Shape(parts.sizes)));
  HR_REQUIRE(tensor.num_elements() == std::ssize(parts.words), "its lists are nested to different depths");
  for (size_t i = 0; const std::string& word : parts.words) {
    if (dtype == kString) {
      tensor.data<std::string>()[i++] = word;
    } else {
      const auto parse = [&]<class T>() { return ParseWord(word, tensor.data<T>()[i++]); };
      HR_REQUIRE(Dispatch<NumberAndBoolTypes>(tensor.dtype(), parse), "'", word, "' is not a value of type ", dtype);
    }
  }
  return Convert(tensor, dtype);
}

}  // namespace

absl::StatusOr<Tensor> ParseLiteral(std::string_view text, DType dtype) {
  Splitter parts(text);
  HR_RETURN_IF_ERROR(parts.Split());
  if (dtype != kUnknownType) return ToTensor(parts, dtype);
  for (const DType guess : {kInt32, kFloat, kBool}) {
    if (absl::StatusOr<Tensor> tensor = ToTensor(parts, guess);
        tensor.ok() && (guess != kInt32 || text.find_first_of(".e") == text.npos)) {
      return tensor;
    }
  }
  return ToTensor(parts, kString);
}

}  // namespace hr
