// In files, the inside of a While or an If is a pair of functions in the GraphDef's library. A function cannot read the
// graph around it, so what it captures is passed to it: to a loop, as variables that never change.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "graph/graph.h"
#include "headrace/proto/graph.pb.h"

namespace hr {

// The attrs that name the functions, in the order of Flow::regions.
inline constexpr std::array<const char*, 2> kLoopFunctions = {"cond", "body"};
inline constexpr std::array<const char*, 2> kBranchFunctions = {"then_branch", "else_branch"};

// The functions that an export makes start with this. Each belongs to one node.
inline constexpr std::string_view kOwnFunctions = "headrace_";

// A function's body, spelled as a graph: inputs are "node:index".
struct FunctionGraph {
  headrace::GraphDef graph;
  std::vector<std::string> args;  // the graph does not hold these
  std::vector<std::string> results;
  std::vector<DType> result_types;

  // Whether result `i` is argument `i`, perhaps by way of Identity nodes.
  bool PassesThrough(size_t i) const;
};
absl::StatusOr<FunctionGraph> ReadFunction(const headrace::FunctionDef& function);

// How a function spells an output of one of its nodes: "node:argument:index".
std::string SpellInFunction(Value value);

}  // namespace hr
