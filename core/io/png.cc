#include "core/io/png.h"

#include <png.h>

#include <array>

namespace hr {

absl::StatusOr<std::string> EncodePng(const Tensor& image) {
  constexpr std::array<png_uint_32, 4> kFormats = {PNG_FORMAT_GRAY, PNG_FORMAT_GA, PNG_FORMAT_RGB, PNG_FORMAT_RGBA};
  const Shape& shape = image.shape();
  HR_REQUIRE(image.dtype() == kUint8 && shape.rank() == 3 && shape[2] >= 1 && shape[2] <= 4,
             "an image must be uint8 [height, width, 1 to 4], not ", image.dtype(), shape);
  HR_REQUIRE(image.num_elements() > 0 && image.num_elements() < (1 << 30) && shape[0] <= PNG_USER_HEIGHT_MAX &&
                 shape[1] <= PNG_USER_WIDTH_MAX,
             "an image of shape ", shape, " is empty, or too large for PNG");

  png_image png = {.version = PNG_IMAGE_VERSION,
                   .width = static_cast<png_uint_32>(shape[1]),
                   .height = static_cast<png_uint_32>(shape[0]),
                   .format = kFormats[shape[2] - 1]};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(png);
  std::string encoded(size, '\0');
  if (png_image_write_to_memory(&png, encoded.data(), &size, 0, image.raw(), 0, nullptr) == 0) {
    return absl::InternalError(absl::StrCat("Cannot encode a PNG image: ", png.message));
  }
  encoded.resize(size);
  return encoded;
}

}  // namespace hr
