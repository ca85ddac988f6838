#pragma once

#include <string_view>

#include "core/tensor.h"

namespace hr {

// Reads a tensor as Python or JSON would write it: 3, [[1, 2.5], [nan, -inf]], [true, False], 1+2j or ["a", 'b'].
// Items are parted by commas or spaces. A value that `dtype` cannot hold, such as 1.5 or 300 for uint8, is an error.
// With kUnknownType, the first of int32, float32, bool and string that fits is taken.
absl::StatusOr<Tensor> ParseLiteral(std::string_view text, DType dtype);

}  // namespace hr
