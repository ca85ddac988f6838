// Comma-separated values, as RFC 4180 has them.
#pragma once

#include <string>
#include <string_view>

#include "core/status.h"

namespace hr {

// Reads the fields of one record in turn. An empty record has none.
class CsvFields {
 public:
  CsvFields(std::string_view record, char delimiter, bool quotes)
      : rest_(record), delimiter_(delimiter), quotes_(quotes), open_(record.ends_with(delimiter)) {}

  // False if there are no more. Line breaks before a field are skipped.
  absl::StatusOr<bool> Next(std::string& field);

 private:
  absl::Status TakeQuoted(std::string& field);

  std::string_view rest_;
  char delimiter_;
  bool quotes_;
  bool open_;  // the record ends with a delimiter, and the empty field behind that is still to come
};

}  // namespace hr
