// Sorted tables of strings, in LevelDB's file format. A checkpoint's index is one, and is small enough to read whole.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "core/status.h"

namespace hr {

using Table = std::map<std::string, std::string>;

std::string EncodeTable(const Table& table);

// Any damage is a kDataLoss error. Memory stays in proportion to the size of the file.
absl::StatusOr<Table> DecodeTable(std::string_view file);

// Whether these last bytes of a file are those that end a table.
bool EndsLikeTable(std::string_view tail);

}  // namespace hr
