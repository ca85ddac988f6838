// The spelling of names: a node is "scope/name", and its outputs are "scope/name:0" and so on.
#pragma once

#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "core/status.h"

namespace hr {

struct TensorName {
  std::string_view node;
  int index = 0;
};

// Text that does not end in a colon and a number is all taken as the node's name.
inline TensorName ParseTensorName(std::string_view text) {
  const size_t colon = text.rfind(':');
  int index = 0;
  if (colon == text.npos || colon + 1 == text.size() || !absl::ascii_isdigit(text[colon + 1]) ||
      !absl::SimpleAtoi(text.substr(colon + 1), &index)) {
    return {text, 0};
  }
  return {text.substr(0, colon), index};
}

inline absl::Status CheckNodeName(std::string_view name) {
  HR_REQUIRE(!name.empty() && name[0] != '^' && name.find(':') == name.npos, "'", name, "' is not a valid node name");
  return absl::OkStatus();
}

}  // namespace hr
