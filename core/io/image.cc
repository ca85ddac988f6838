#include "core/io/image.h"

#include <algorithm>
#include <cstdlib>

#include "absl/strings/escaping.h"
#include "core/io/coding.h"
#include "core/io/gif.h"
#include "core/io/jpeg.h"
#include "core/io/png.h"
#include "core/memory.h"

namespace hr {
namespace {

// Uncompressed rows of grey, BGR or BGRA pixels, each padded to 4 bytes. The last row comes first, unless the height is
// negative. As in TensorFlow, a palette is not looked at.
absl::StatusOr<Tensor> DecodeBmp(std::string_view bytes, int channels) {
  HR_REQUIRE(channels != 1, "it can be given 3 or 4 channels, but not 1");
  HR_REQUIRE(bytes.size() >= 32, "the file ends within its header");
  const int64_t start = FixedAt<int32_t>(bytes, 10), width = FixedAt<int32_t>(bytes, 18);
  const int64_t signed_height = FixedAt<int32_t>(bytes, 22), height = std::abs(signed_height);
  const int bits = FixedAt<int16_t>(bytes, 28), stored = bits / 8;
  HR_REQUIRE(stored == 1 || stored == 3 || stored == 4, "its pixels must have 8, 24 or 32 bits, but have ", bits);
  const Shape shape = {height, std::max<int64_t>(width, 0), channels == 0 ? stored : channels};
  HR_RETURN_IF_ERROR(CheckImageSize(shape, bytes, 1));
  const int64_t stride = RoundUp(width * stored, 4);
  HR_REQUIRE(start >= 0 && start + height * stride <= std::ssize(bytes), "its header calls for ",
             start + height * stride, " bytes, but the file has ", bytes.size());

  HR_ASSIGN_OR_RETURN(Tensor image, Tensor::Allocate(kUint8, shape));
  uint8_t* out = image.data<uint8_t>();
  const int64_t colors = std::min<int64_t>(shape[2], 3);
  const bool has_alpha = shape[2] == 4;
  for (int64_t y = 0; y < height; ++y) {
    const char* pixel = bytes.data() + start + (signed_height < 0 ? y : height - 1 - y) * stride;
    for (int64_t x = 0; x < width; ++x, pixel += stored) {
      for (int color = 0; color < colors; ++color) *out++ = pixel[stored == 1 ? 0 : 2 - color];
      if (has_alpha) *out++ = stored == 4 ? pixel[3] : 255;
    }
  }
  return image;
}

absl::StatusOr<Tensor> DecodeSamples(ImageFormat format, std::string_view bytes, const DecodeOptions& options) {
  switch (format) {
    case ImageFormat::kJpeg:
      return DecodeJpeg(bytes, options);
    case ImageFormat::kPng:
      return DecodePng(bytes, options.channels, options.dtype == kUint8 ? kUint8 : kUint16);
    case ImageFormat::kGif:
      HR_REQUIRE(options.channels == 0 || options.channels == 3, "it can be given 3 channels, but not ",
                 options.channels);
      return DecodeGif(bytes, options.all_frames);
    default:
      return DecodeBmp(bytes, options.channels);
  }
}

template <class From, class To>
absl::StatusOr<Tensor> Scaled(const Tensor& image, To factor) {
  HR_ASSIGN_OR_RETURN(Tensor result, Tensor::Allocate(kDTypeOf<To>, image.shape()));
  std::ranges::transform(image.values<From>(), result.data<To>(), [=](From x) { return static_cast<To>(x * factor); });
  return result;
}

}  // namespace

ImageFormat ImageFormatOf(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xD8\xFF")) return ImageFormat::kJpeg;
  if (bytes.starts_with("\x89PNG\r\n\x1A\n")) return ImageFormat::kPng;
  if (bytes.starts_with("GIF8")) return ImageFormat::kGif;
  return bytes.starts_with("BM") ? ImageFormat::kBmp : ImageFormat::kUnknown;
}

std::string_view ImageFormatName(ImageFormat format) {
  switch (format) {
    case ImageFormat::kJpeg:
      return "JPEG";
    case ImageFormat::kPng:
      return "PNG";
    case ImageFormat::kGif:
      return "GIF";
    case ImageFormat::kBmp:
      return "BMP";
    default:
      return "unknown";
  }
}

absl::StatusOr<Tensor> DecodeImage(std::string_view bytes, const DecodeOptions& options) {
  HR_REQUIRE(options.channels >= 0 && options.channels <= 4, "an image cannot have ", options.channels, " channels");
  HR_REQUIRE(options.dtype == kUint8 || options.dtype == kUint16 || options.dtype == kFloat,
             "pixels can be uint8, uint16 or float32, but not ", options.dtype);
  HR_REQUIRE(!bytes.empty(), "the image file is empty");
  const ImageFormat format = ImageFormatOf(bytes);
  HR_REQUIRE(format != ImageFormat::kUnknown, "the image is not a JPEG, PNG, GIF or BMP file: it starts with \"",
             absl::CHexEscape(bytes.substr(0, 16)), "\"");
  HR_REQUIRE(format == ImageFormat::kJpeg || !options.crop, "only a JPEG file can be cropped, but this is a ",
             ImageFormatName(format), " file");

  absl::StatusOr<Tensor> image = DecodeSamples(format, bytes, options);
  if (!image.ok())
    return Annotate(image.status(), absl::StrCat("cannot decode the ", ImageFormatName(format), " file"));
  if (image->dtype() == options.dtype) return image;
  if (options.dtype == kUint16) return Scaled<uint8_t, uint16_t>(*image, 256);
  return image->dtype() == kUint8 ? Scaled<uint8_t, float>(*image, 1.0 / 255)
                                  : Scaled<uint16_t, float>(*image, 1.0 / 65535);
}

absl::Status CheckImageSize(const Shape& shape, std::string_view file, int64_t most_pixels_per_byte) {
  constexpr int64_t kMostPixels = int64_t{1} << 29;
  // Below this, a short file may still be decoded as far as it goes.
  constexpr int64_t kHarmlessPixels = int64_t{1} << 24;
  const int64_t pixels = shape.Sub(0, shape.rank() - 1).num_elements();
  HR_REQUIRE(pixels > 0 && pixels < kMostPixels, "an image of shape ", shape, " is empty or too large");
  HR_REQUIRE(pixels <= kHarmlessPixels || pixels / most_pixels_per_byte <= std::ssize(file),
             "its header claims the shape ", shape, ", which ", file.size(), " bytes cannot fill");
  return absl::OkStatus();
}

}  // namespace hr
