// Decoding image files, to the very pixels that TensorFlow gives. Any bytes are safe to pass: what is damaged is an
// invalid-argument error, and so is a size that the file is too short to fill.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "core/tensor.h"

namespace hr {

enum class ImageFormat : uint8_t { kUnknown, kJpeg, kPng, kGif, kBmp };

// By the first bytes alone.
ImageFormat ImageFormatOf(std::string_view bytes);
// Such as "JPEG".
std::string_view ImageFormatName(ImageFormat format);

struct CropWindow {
  int64_t top = 0, left = 0, height = 0, width = 0;
};

struct DecodeOptions {
  int channels = 0;         // 1 for grey, 3 for RGB, 4 for RGBA, or 0 for those of the file
  DType dtype = kUint8;     // or kUint16, or kFloat for pixels from 0 to 1
  bool all_frames = false;  // a GIF then gives [frames, height, width, 3], and otherwise its first frame

  // For JPEG alone.
  int ratio = 1;  // shrinks the image by 1, 2, 4 or 8
  bool accurate_dct = false;
  bool fancy_upscaling = true;
  bool recover_truncated = false;  // makes up what is missing
  float acceptable_fraction = 1;   // of the rows, which must be there. The others are black.
  std::optional<CropWindow> crop;  // of the shrunken image
};

// A JPEG, PNG, GIF or BMP file as [height, width, channels].
absl::StatusOr<Tensor> DecodeImage(std::string_view bytes, const DecodeOptions& options = {});

// For the decoders: refuses an image that is empty, too large, or larger than the file could hold at the best
// compression that its format reaches. The last axis holds the channels.
absl::Status CheckImageSize(const Shape& shape, std::string_view file, int64_t most_pixels_per_byte);

}  // namespace hr
