// For ops with many lists among their inputs and outputs.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "graph/op_record.h"

namespace hr::ops {

// The inputs or outputs that one argument of the signature stands for.
struct Place {
  int first = 0;
  int count = 0;
  bool is_list = false;
};

// For a node whose signature has been checked. Nothing if the op has no such input; the output must exist.
std::optional<Place> FindInputs(const Node& node, std::string_view argument);
Place FindOutputs(const Node& node, std::string_view argument);

// For Op::With: limits the types that an attr may list.
inline auto ListsTypes(std::string_view attr, DTypeSet allowed) {
  return [name = std::string(attr), allowed](Op& op) {
    for (AttrRecord& declared : OpRecord::Of(op).attrs) {
      if (declared.name == name) declared.allowed = allowed;
    }
  };
}

}  // namespace hr::ops
