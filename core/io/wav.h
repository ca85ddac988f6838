// WAV files of 16-bit PCM samples. Samples are floats from -1 up to 1.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/tensor.h"

namespace hr {

struct Sound {
  Tensor samples;  // float32 [length, channels]
  int64_t rate = 0;
};

absl::StatusOr<Sound> DecodeWav(std::string_view bytes);
// Samples are rounded to the nearest step, and clipped.
absl::StatusOr<std::string> EncodeWav(const Sound& sound);

}  // namespace hr
