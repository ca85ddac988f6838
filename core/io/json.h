// Writes JSON, which is also safe inside a web page's script element.
#pragma once

#include <concepts>
#include <cstddef>
#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"

namespace hr {

// Bytes that are not UTF-8 become U+FFFD.
void AppendJsonString(std::string_view text, std::string& json);

// A value, held as its text.
class Json {
 public:
  Json(std::nullptr_t = nullptr) : text_("null") {}
  Json(std::string_view text) { AppendJsonString(text, text_); }
  Json(const std::string& text) : Json(std::string_view(text)) {}
  Json(const char* text) : Json(std::string_view(text)) {}
  Json(bool value) : text_(value ? "true" : "false") {}
  Json(std::integral auto number) : text_(absl::StrCat(number)) {}
  Json(double number);  // null unless it is finite

  static Json Array() { return Json('[', ']'); }
  static Json Object() { return Json('{', '}'); }
  // An array of what `convert` makes of each item.
  static Json Array(const auto& items, const auto& convert) {
    Json array = Array();
    for (const auto& item : items) array.Add(convert(item));
    return array;
  }

  // For an array, and for an object.
  Json& Add(const Json& item);
  Json& Add(std::string_view key, const Json& value);

  const std::string& text() const { return text_; }

 private:
  Json(char open, char close) : text_{open, close} {}

  std::string text_;
};

}  // namespace hr
