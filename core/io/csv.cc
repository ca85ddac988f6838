#include "core/io/csv.h"

#include <algorithm>
#include <utility>

namespace hr {

absl::StatusOr<bool> CsvFields::Next(std::string& field) {
  field.clear();
  rest_.remove_prefix(std::min(rest_.find_first_not_of("\r\n"), rest_.size()));
  if (rest_.empty()) return std::exchange(open_, false);
  if (quotes_ && rest_.starts_with('"')) {
    HR_RETURN_IF_ERROR(TakeQuoted(field));
  } else {
    field = rest_.substr(0, rest_.find(delimiter_));
    rest_.remove_prefix(field.size());
    HR_REQUIRE(field.find_first_of(quotes_ ? "\"\r\n" : "\r\n") == std::string::npos,
               "a field without quotes around it holds a quote or a line break");
  }
  if (!rest_.empty()) rest_.remove_prefix(1);
  return true;
}

absl::Status CsvFields::TakeQuoted(std::string& field) {
  // Each turn starts at a quote: the opening one, or the second of two that stand for one.
  while (true) {
    const size_t end = rest_.find('"', 1);
    HR_REQUIRE(end != std::string_view::npos, "a closing quote is missing");
    field += rest_.substr(1, end - 1);
    rest_.remove_prefix(end + 1);
    if (rest_.empty() || rest_.starts_with(delimiter_)) return absl::OkStatus();
    HR_REQUIRE(rest_.starts_with('"'), "a quote inside a field must be doubled");
    field += '"';
  }
}

}  // namespace hr
