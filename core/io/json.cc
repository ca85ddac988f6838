#include "core/io/json.h"

#include <utf8_validity.h>

#include <charconv>
#include <cmath>

#include "absl/strings/str_format.h"

namespace hr {

void AppendJsonString(std::string_view text, std::string& json) {
  json += '"';
  while (!text.empty()) {
    const size_t valid = utf8_range::SpanStructurallyValid(text);
    for (const char c : text.substr(0, valid)) {
      if (c == '"' || c == '\\') json += '\\';
      if (static_cast<unsigned char>(c) < ' ' || c == '<') {
        absl::StrAppendFormat(&json, "\\u%04x", c);
      } else {
        json += c;
      }
    }
    if (valid == text.size()) break;
    json += "\\ufffd";
    text.remove_prefix(valid + 1);
  }
  json += '"';
}

Json::Json(double number) : Json() {
  char digits[32];
  if (std::isfinite(number)) text_.assign(digits, std::to_chars(digits, std::end(digits), number).ptr);
}

Json& Json::Add(const Json& item) {
  text_.pop_back();
  absl::StrAppend(&text_, text_.size() > 1 ? "," : "", item.text_, "]");
  return *this;
}

Json& Json::Add(std::string_view key, const Json& value) {
  text_.pop_back();
  absl::StrAppend(&text_, text_.size() > 1 ? "," : "", Json(key).text_, ":", value.text_, "}");
  return *this;
}

}  // namespace hr
