// The one primitive behind AssignAdd, the scatters and the optimizers' ops: pointwise formulas that change variables,
// whole or row by row. An update is atomic, and works in place unless a read still has a share in a variable.
#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "graph/op.h"

namespace hr::ops {

// Gives one element of the input of this name.
using Elements = absl::FunctionRef<Expr(std::string_view input)>;

// A variable's new value. Each formula sees what the earlier ones wrote.
struct Formula {
  std::string_view variable;
  std::function<Expr(Elements, const Node&)> value;  // null copies the data
};

// What each of an update's indices picks.
enum class Indexing : uint8_t {
  kRows,
  kCoordinates,  // the last axis of `indices` holds a place along each of the first few axes
  kElements,     // of the flattened variable
};

// Gives an op its shape rule and its kernel. The op's inputs are its variables, then in any order: the one named
// `data`, which has the variables' shape; scalars; and perhaps `indices`. With that, `data` has a row for each index,
// or is one scalar for all, and the rows are applied in turn.
std::function<void(Op&)> Updates(std::string_view data, std::vector<Formula> formulas,
                                 Indexing indexing = Indexing::kRows);

}  // namespace hr::ops
