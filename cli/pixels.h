#pragma once

#include <string_view>

#include "cli/feeds.h"

namespace hr::cli {

// An image file's pixels, with the channels, the order of axes and the batch axis that suit the input. They are uint8,
// or uint16 if the input is.
absl::StatusOr<Tensor> ReadPixels(std::string_view file, const TensorSpec& input, ShapeTest accepts);

}  // namespace hr::cli
