// PNG files, by libpng.
#pragma once

#include <string>
#include <string_view>

#include "core/tensor.h"

namespace hr {

// `channels` is from 1 to 4, or 0 for those of the file, and `dtype` is kUint8 or kUint16.
absl::StatusOr<Tensor> DecodePng(std::string_view bytes, int channels, DType dtype);

// `image` is uint8 or uint16 [height, width, channels], with 1 to 4 channels: grey or RGB, with or without alpha.
// `compression` is zlib's level, from 0 to 9, or -1 for its default.
absl::StatusOr<std::string> EncodePng(const Tensor& image, int compression = -1);

}  // namespace hr
