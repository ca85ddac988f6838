// In files, the inside of a While or an If is a pair of functions in the GraphDef's library. A function cannot read the
// graph around it, so what it captures is passed to it: to a loop, as variables that never change.
#pragma once

#include <array>
#include <optional>
#include <string>

#include <vector>

#include "absl/container/flat_hash_map.h"
#include "graph/graph.h"
#include "headrace/proto/graph.pb.h"

namespace hr {

// The attrs that name the functions, in the order of Flow::regions.
inline constexpr std::array<const char*, 2> kLoopFunctions = {"cond", "body"};
inline constexpr std::array<const char*, 2> kBranchFunctions = {"then_branch", "else_branch"};

// A function's body, spelled as a graph: inputs are "node:index".
struct FunctionGraph {
  std::string name;
  headrace::GraphDef graph;
  std::vector<std::string> args;  // the graph does not hold these
  std::vector<std::string> results;
  std::vector<DType> result_types;
  std::vector<std::string> effects;  // nodes that run although no result needs them

  // Whether result `i` is argument `i`, perhaps by way of Identity nodes.
  bool PassesThrough(size_t i) const;
};

using Library = absl::flat_hash_map<std::string, const headrace::FunctionDef*>;
absl::StatusOr<FunctionGraph> ReadFunction(const Library& library, const headrace::FunctionDef& function);

// A function spells an output of one of its nodes as "node:argument:index". This gives all but the node.
std::string SpellOutput(Value value);

}  // namespace hr
