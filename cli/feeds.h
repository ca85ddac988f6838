// Feeds from the command line.
#pragma once

#include <string>

#include "absl/functional/function_ref.h"
#include "session/model.h"

namespace hr::cli {

// Whether the graph would take a value of this shape. It is asked where an input's own shape leaves a choice.
using ShapeTest = absl::FunctionRef<bool(DType, const Shape&)>;

// The VALUE of --feed NAME=VALUE. It is converted to the input's type, unless that would change it by more than
// rounding.
absl::StatusOr<Tensor> ParseValue(const std::string& text, const TensorSpec& input, ShapeTest accepts);

}  // namespace hr::cli
