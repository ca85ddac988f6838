// JPEG files, by libjpeg-turbo.
#pragma once

#include <string>
#include <string_view>

#include "core/io/image.h"
#include "core/tensor.h"

namespace hr {

// Always uint8. CMYK becomes RGB.
absl::StatusOr<Tensor> DecodeJpeg(std::string_view bytes, const DecodeOptions& options);

// The height, width and channels that the header gives. CMYK has 4.
absl::StatusOr<Shape> ReadJpegShape(std::string_view bytes);

struct JpegEncoding {
  int64_t quality = 95;  // from 0 to 100
  bool progressive = false;
  bool optimize_size = false;
  bool chroma_downsampling = true;
  bool density_per_cm = false;  // or else per inch
  int x_density = 300;
  int y_density = 300;
  std::string xmp_metadata;
};

// `image` is uint8 [height, width, 1 or 3].
absl::StatusOr<std::string> EncodeJpeg(const Tensor& image, const JpegEncoding& options = {});

}  // namespace hr
