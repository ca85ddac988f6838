#include "ops/arguments.h"

#include <cstdint>
#include <vector>

#include "graph/editor.h"

namespace hr::ops {
namespace {

std::optional<Place> Find(const Node& node, const std::vector<ArgRecord>& arguments, std::string_view name) {
  Place place;
  for (const ArgRecord& argument : arguments) {
    place = {.first = place.first + place.count, .count = 1, .is_list = argument.is_list()};
    if (argument.type_list) place.count = static_cast<int>(node.attr<std::vector<DType>>(argument.type_attr).size());
    if (!argument.count_attr.empty()) place.count = static_cast<int>(node.attr<int64_t>(argument.count_attr));
    if (argument.name == name) return place;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Place> FindInputs(const Node& node, std::string_view argument) {
  return Find(node, OpOf(node)->inputs, argument);
}

Place FindOutputs(const Node& node, std::string_view argument) {
  const std::optional<Place> place = Find(node, OpOf(node)->outputs, argument);
  HR_CHECK(place.has_value());
  return place.value_or(Place());
}

}  // namespace hr::ops
