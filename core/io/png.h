#pragma once

#include <string>

#include "core/tensor.h"

namespace hr {

// `image` is uint8 [height, width, channels], with 1 to 4 channels: grey or RGB, with or without alpha.
absl::StatusOr<std::string> EncodePng(const Tensor& image);

}  // namespace hr
