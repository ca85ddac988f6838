#include "serving/text.h"

#include <utf8_validity.h>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"

namespace hr::serving {

bool IsUtf8(std::string_view bytes) { return utf8_range::IsStructurallyValid(bytes); }

std::string Presentable(std::string_view message) {
  constexpr size_t kLongest = 2000;
  std::string text(message.substr(0, kLongest));
  for (size_t at = 0; (at += utf8_range::SpanStructurallyValid(std::string_view(text).substr(at))) < text.size();)
    text[at] = '?';
  return message.size() > kLongest ? text + "..." : text;
}

std::string PercentEncoded(std::string_view bytes) {
  std::string text;
  for (const char c : bytes) {
    const bool is_plain = absl::ascii_isalnum(c) || c == '-' || c == '_' || c == '.';
    text += is_plain ? std::string(1, c) : absl::StrFormat("%%%02X", static_cast<unsigned char>(c));
  }
  return text;
}

std::string PercentDecoded(std::string_view text) {
  std::string bytes, byte;
  for (size_t i = 0; i < text.size(); ++i) {
    const bool is_code = text[i] == '%' && i + 2 < text.size() && absl::HexStringToBytes(text.substr(i + 1, 2), &byte);
    bytes += is_code ? byte[0] : text[i];
    if (is_code) i += 2;
  }
  return bytes;
}

}  // namespace hr::serving
