#include "core/io/png.h"

#include <png.h>
#include <zlib.h>

#include <array>
#include <csetjmp>
#include <cstring>

#include "absl/functional/function_ref.h"
#include "core/io/image.h"

namespace hr {
namespace {

// libpng's state for one file. The library reports an error by a long jump.
class Codec {
 public:
  enum Direction : uint8_t { kRead, kWrite };

  explicit Codec(Direction direction) : direction_(direction) {
    const auto on_error = [](png_structp state, const char* message) {
      *static_cast<std::string*>(png_get_error_ptr(state)) = message;
      png_longjmp(state, 1);
    };
    const auto create = direction == kRead ? png_create_read_struct : png_create_write_struct;
    png = create(PNG_LIBPNG_VER_STRING, &message_, on_error, [](png_structp, const char*) {});
    info = png_create_info_struct(png);
  }
  Codec(const Codec&) = delete;
  Codec& operator=(const Codec&) = delete;
  ~Codec() {
    direction_ == kRead ? png_destroy_read_struct(&png, &info, nullptr) : png_destroy_write_struct(&png, &info);
  }

  // All calls that can fail are made within `calls`, which must hold no object with a destructor.
  absl::Status Try(absl::FunctionRef<void()> calls) {
    if (info == nullptr) return absl::ResourceExhaustedError("libpng is out of memory");
    if (setjmp(png_jmpbuf(png)) != 0) return Invalid(message_);
    calls();
    return absl::OkStatus();
  }

  png_structp png = nullptr;
  png_infop info = nullptr;

 private:
  Direction direction_;
  std::string message_;
};

void TakeBytes(png_structp png, png_bytep to, size_t count) {
  auto& rest = *static_cast<std::string_view*>(png_get_io_ptr(png));
  if (count > rest.size()) png_error(png, "the file ends too early");
  std::memcpy(to, rest.data(), count);
  rest.remove_prefix(count);
}

void AppendBytes(png_structp png, png_bytep from, size_t count) {
  static_cast<std::string*>(png_get_io_ptr(png))->append(reinterpret_cast<const char*>(from), count);
}

// Has libpng convert the pixels. Samples of up to 8 bits come as 8 bits, whatever the type.
void AskFor(png_structp png, png_infop info, int channels, DType dtype) {
  const int type = png_get_color_type(png, info), bits = png_get_bit_depth(png, info);
  const bool has_color = (type & PNG_COLOR_MASK_COLOR) != 0, has_alpha = (type & PNG_COLOR_MASK_ALPHA) != 0;
  const bool has_key = png_get_valid(png, info, PNG_INFO_tRNS) != 0;  // some colours stand for transparency
  if (channels == 0) channels = type == PNG_COLOR_TYPE_PALETTE ? 3 + (has_key ? 1 : 0) : png_get_channels(png, info);

  if (channels % 2 == 1) {
    if (has_alpha || has_key) png_set_strip_alpha(png);
  } else if (has_key) {
    png_set_tRNS_to_alpha(png);
  } else if (!has_alpha) {
    png_set_add_alpha(png, (1 << bits) - 1, PNG_FILLER_AFTER);  // below 8 bits it is not opaque, but is TensorFlow's
  }
  if (type == PNG_COLOR_TYPE_PALETTE) png_set_palette_to_rgb(png);
  if (!has_color && bits < 8) png_set_expand_gray_1_2_4_to_8(png);
  if (has_color && channels < 3) png_set_rgb_to_gray(png, PNG_ERROR_ACTION_NONE, 0.299, 0.587);
  if (!has_color && channels >= 3) png_set_gray_to_rgb(png);
  if (bits == 16) dtype == kUint8 ? png_set_strip_16(png) : png_set_swap(png);
}

}  // namespace

absl::StatusOr<Tensor> DecodePng(std::string_view bytes, int channels, DType dtype) {
  Codec codec(Codec::kRead);
  std::string_view rest = bytes;
  int passes = 1, pixel_bits = 1;
  HR_RETURN_IF_ERROR(codec.Try([&] {
    png_set_read_fn(codec.png, &rest, TakeBytes);
    // Text changes no pixel, and may inflate to gigabytes.
    png_set_keep_unknown_chunks(codec.png, PNG_HANDLE_CHUNK_NEVER, reinterpret_cast<png_const_bytep>("zTXt\0iTXt"), 2);
    png_read_info(codec.png, codec.info);
    pixel_bits = png_get_bit_depth(codec.png, codec.info) * png_get_channels(codec.png, codec.info);
    AskFor(codec.png, codec.info, channels, dtype);
    passes = png_set_interlace_handling(codec.png);
    png_read_update_info(codec.png, codec.info);
  }));
  const int64_t height = png_get_image_height(codec.png, codec.info), stride = png_get_rowbytes(codec.png, codec.info);
  const Shape shape = {height, png_get_image_width(codec.png, codec.info), png_get_channels(codec.png, codec.info)};
  constexpr int64_t kBestDeflation = 1032;
  HR_RETURN_IF_ERROR(CheckImageSize(shape, bytes, 8 * kBestDeflation / pixel_bits));
  HR_REQUIRE(channels == 0 || shape[2] == channels, "it cannot be given ", channels, " channels");

  HR_ASSIGN_OR_RETURN(Tensor image, Tensor::Allocate(dtype, shape));
  auto* samples = static_cast<uint8_t*>(image.raw());
  HR_RETURN_IF_ERROR(codec.Try([&] {
    for (int pass = 0; pass < passes; ++pass) {
      for (int64_t y = 0; y < height; ++y) png_read_row(codec.png, samples + y * stride, nullptr);
    }
    png_read_end(codec.png, nullptr);
  }));
  if (height * stride < image.num_bytes()) {
    // Doubling each byte takes 255 to 65535. From the back, it can be done in place.
    for (int64_t i = image.num_elements() - 1; i >= 0; --i) samples[2 * i] = samples[2 * i + 1] = samples[i];
  }
  return image;
}

absl::StatusOr<std::string> EncodePng(const Tensor& image, int compression) {
  constexpr std::array kTypes = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GA, PNG_COLOR_TYPE_RGB, PNG_COLOR_TYPE_RGBA};
  const Shape& shape = image.shape();
  HR_REQUIRE(
      (image.dtype() == kUint8 || image.dtype() == kUint16) && shape.rank() == 3 && shape[2] >= 1 && shape[2] <= 4,
      "an image must be uint8 or uint16 [height, width, 1 to 4], not ", image.dtype(), shape);
  HR_REQUIRE(image.num_elements() > 0 && image.num_elements() < (1 << 30) && shape[0] <= PNG_USER_HEIGHT_MAX &&
                 shape[1] <= PNG_USER_WIDTH_MAX,
             "an image of shape ", shape, " is empty, or too large for PNG");

  Codec codec(Codec::kWrite);
  std::string encoded;
  const int64_t stride = image.num_bytes() / shape[0];
  const absl::Status status = codec.Try([&] {
    png_set_write_fn(codec.png, &encoded, AppendBytes, [](png_structp) {});
    png_set_compression_level(codec.png, compression);
    png_set_compression_mem_level(codec.png, MAX_MEM_LEVEL);
    png_set_IHDR(codec.png, codec.info, shape[1], shape[0], 8 * SizeOf(image.dtype()), kTypes[shape[2] - 1],
                 PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    png_write_info(codec.png, codec.info);
    png_set_swap(codec.png);
    for (int64_t y = 0; y < shape[0]; ++y) png_write_row(codec.png, static_cast<uint8_t*>(image.raw()) + y * stride);
    png_write_end(codec.png, nullptr);
  });
  HR_RETURN_IF_ERROR(Annotate(status, "cannot encode a PNG file"));
  return encoded;
}

}  // namespace hr
