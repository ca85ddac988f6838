// What the ops that parse Examples have in common. Each describes its outputs as columns, and takes the records as
// input 0.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "graph/kernel.h"

namespace hr::ops {

// One feature, or feature list, of all the records.
struct Column {
  enum class Layout : uint8_t { kSparse, kDense, kRagged };

  Layout layout = Layout::kDense;
  bool sequence = false;  // it is a feature list
  std::string key;
  // Sparse: indices, values and shape. Dense: values, and perhaps the lengths of the sequences.
  // Ragged: values, and the row splits from the outermost on.
  Ints outputs;

  // For a dense one. If the first size is unknown, each record is padded to the longest with the default.
  Shape shape;
  int default_input = -1;
  bool may_be_missing = false;  // for a sequence, which is then empty
};

// Checks the columns against the inputs, and sets the shapes of their outputs for records of shape `batch`. Keys need
// not be known.
absl::Status InferColumns(ShapeContext& c, const Shape& batch, const std::vector<Column>& columns);

// `names_input` holds a name for each record, for errors, or is empty. It is negative if the op has none.
Kernel ColumnsKernel(PrepareContext& c, std::vector<Column> columns, int names_input);

}  // namespace hr::ops
