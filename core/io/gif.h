// GIF files, by giflib.
#pragma once

#include <string_view>

#include "core/tensor.h"

namespace hr {

// uint8 [frames, height, width, 3], or the first frame alone. As in TensorFlow, the size is that of the largest frame,
// and each frame is drawn over the one before it, the first over black.
absl::StatusOr<Tensor> DecodeGif(std::string_view bytes, bool all_frames);

}  // namespace hr
