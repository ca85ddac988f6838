#include "core/io/jpeg.h"

#include <algorithm>
#include <array>
#include <csetjmp>
#include <cstdio>
#include <vector>

// It needs <cstdio> before it.
#include <jpeglib.h>

#include "absl/functional/function_ref.h"

namespace hr {
namespace {

// libjpeg's state for one file. The library reports an error by a long jump.
template <class State>
class Codec : public State {
 public:
  Codec() : State() {
    this->err = jpeg_std_error(&errors_);
    errors_.output_message = [](j_common_ptr) {};
    errors_.error_exit = [](j_common_ptr state) {
      std::array<char, JMSG_LENGTH_MAX> message{};
      state->err->format_message(state, message.data());
      Of(state).Fail(message.data());
    };
    this->client_data = this;
  }
  Codec(const Codec&) = delete;
  Codec& operator=(const Codec&) = delete;
  ~Codec() { jpeg_destroy(reinterpret_cast<j_common_ptr>(static_cast<State*>(this))); }

  // All calls to the library are made within `calls`, which must hold no object with a destructor.
  absl::Status Try(absl::FunctionRef<void()> calls) {
    if (setjmp(jump_) != 0) return Invalid(message_);
    calls();
    return absl::OkStatus();
  }

  [[noreturn]] void Fail(const char* message) {
    message_ = message;
    std::longjmp(jump_, 1);
  }

  template <class Pointer>
  static Codec& Of(Pointer state) {
    return *static_cast<Codec*>(state->client_data);
  }

 private:
  jpeg_error_mgr errors_{};
  std::jmp_buf jump_{};
  std::string message_;
};

constexpr const char* kTruncated = "the file ends too early";

class Decoder : public Codec<jpeg_decompress_struct> {
 public:
  Decoder(std::string_view bytes, bool recover) : recover_(recover) {
    source_.next_input_byte = reinterpret_cast<const JOCTET*>(bytes.data());
    source_.bytes_in_buffer = bytes.size();
    source_.init_source = source_.term_source = [](j_decompress_ptr) {};
    source_.resync_to_restart = jpeg_resync_to_restart;
    source_.fill_input_buffer = [](j_decompress_ptr state) -> boolean {
      return static_cast<Decoder*>(state)->OnEndOfFile() ? TRUE : FALSE;
    };
    source_.skip_input_data = [](j_decompress_ptr state, long count) {
      const size_t skipped = std::min<size_t>(std::max(count, 0L), state->src->bytes_in_buffer);
      state->src->next_input_byte += skipped;
      state->src->bytes_in_buffer -= skipped;
    };
    // Each scan of a progressive file is a pass over the whole image, for a few bytes. Real files have a dozen.
    monitor_.progress_monitor = [](j_common_ptr state) {
      if (Of(state).input_scan_number > 500) Of(state).Fail("it has more than 500 scans");
    };
  }

  absl::Status ReadHeader() {
    return Try([&] {
      jpeg_create_decompress(this);
      src = &source_;
      progress = &monitor_;
      if (jpeg_read_header(this, TRUE) != JPEG_HEADER_OK) Fail(kTruncated);
    });
  }

 private:
  // Returns whether there is more to read. The source still points at the start of the unit that was cut off, and
  // recovery feeds those bytes again, because that is how TensorFlow fills the rest of the image. Bytes of 0xFF alone
  // would be skipped for ever.
  bool OnEndOfFile() {
    static constexpr std::array<JOCTET, 2> kEndOfImage = {0xFF, JPEG_EOI};
    if (!recover_) return false;
    const absl::Span<const JOCTET> rest(source_.next_input_byte, source_.bytes_in_buffer);
    if (std::ranges::any_of(rest, [](JOCTET byte) { return byte != 0xFF; })) return true;
    if (ended_) Fail(kTruncated);
    ended_ = true;
    source_.next_input_byte = kEndOfImage.data();
    source_.bytes_in_buffer = kEndOfImage.size();
    return true;
  }

  jpeg_source_mgr source_{};
  jpeg_progress_mgr monitor_{};
  bool recover_;
  bool ended_ = false;
};

// Adobe's programs store the inks inverted.
void InksToRgb(const uint8_t* inks, int64_t pixels, bool inverted, uint8_t* rgb) {
  const auto light = [inverted](uint8_t ink) { return inverted ? ink : 255 - ink; };
  for (int64_t i = 0; i < pixels; ++i, inks += 4) {
    for (int color = 0; color < 3; ++color) *rgb++ = light(inks[color]) * light(inks[3]) / 255;
  }
}

// Fills the rows of `image` from the top, and returns how many the file has.
absl::StatusOr<int64_t> ReadRows(Decoder& jpeg, const CropWindow& window, const Tensor& image) {
  std::vector<uint8_t> line(size_t{jpeg.output_width} * jpeg.output_components);
  const int64_t length = window.width * image.shape()[2];
  int64_t rows = 0;
  HR_RETURN_IF_ERROR(jpeg.Try([&] {
    if (jpeg_start_decompress(&jpeg) == FALSE) jpeg.Fail(kTruncated);
    JDIMENSION left = window.left, width = window.width;  // both are widened to whole blocks
    if (width != jpeg.output_width) jpeg_crop_scanline(&jpeg, &left, &width);
    if (window.top > 0) jpeg_skip_scanlines(&jpeg, window.top);
    const uint8_t* first = line.data() + (window.left - left) * jpeg.output_components;
    for (JSAMPROW row = line.data(); rows < window.height && jpeg_read_scanlines(&jpeg, &row, 1) == 1; ++rows) {
      uint8_t* out = image.data<uint8_t>() + rows * length;
      if (jpeg.out_color_space == JCS_CMYK) {
        InksToRgb(first, window.width, jpeg.saw_Adobe_marker != FALSE, out);
      } else {
        std::copy_n(first, length, out);
      }
    }
  }));
  return rows;
}

class Encoder : public Codec<jpeg_compress_struct> {
 public:
  Encoder() {
    destination_.init_destination = [](j_compress_ptr state) { static_cast<Encoder*>(state)->Grow(); };
    destination_.empty_output_buffer = [](j_compress_ptr state) -> boolean {
      static_cast<Encoder*>(state)->Grow();
      return TRUE;
    };
    destination_.term_destination = [](j_compress_ptr) {};
  }

  // Within Try.
  void Create() {
    jpeg_create_compress(this);
    dest = &destination_;
  }

  std::string Written() const { return bytes_.substr(0, bytes_.size() - destination_.free_in_buffer); }

 private:
  void Grow() {
    const size_t full = bytes_.size();
    bytes_.resize(2 * full + 4096);
    destination_.next_output_byte = reinterpret_cast<JOCTET*>(bytes_.data()) + full;
    destination_.free_in_buffer = bytes_.size() - full;
  }

  jpeg_destination_mgr destination_{};
  std::string bytes_;
};

}  // namespace

absl::StatusOr<Tensor> DecodeJpeg(std::string_view bytes, const DecodeOptions& options) {
  HR_REQUIRE(options.ratio == 1 || options.ratio == 2 || options.ratio == 4 || options.ratio == 8,
             "the ratio must be 1, 2, 4 or 8, but is ", options.ratio);
  Decoder jpeg(bytes, options.recover_truncated);
  HR_RETURN_IF_ERROR(jpeg.ReadHeader());
  const int channels = options.channels != 0 ? options.channels : std::min(jpeg.num_components, 3);
  HR_REQUIRE(channels == 1 || channels == 3, "it can be given 1 or 3 channels, but not ", channels);
  // Huffman coding takes a bit or more for each block of 8 x 8.
  HR_RETURN_IF_ERROR(CheckImageSize({jpeg.image_height, jpeg.image_width, channels}, bytes, 8 * 64));

  const bool has_inks = jpeg.jpeg_color_space == JCS_CMYK || jpeg.jpeg_color_space == JCS_YCCK;
  jpeg.out_color_space = channels == 1 ? JCS_GRAYSCALE : has_inks ? JCS_CMYK : JCS_RGB;
  jpeg.do_fancy_upsampling = options.fancy_upscaling ? TRUE : FALSE;
  jpeg.dct_method = options.accurate_dct ? JDCT_ISLOW : JDCT_IFAST;
  jpeg.scale_num = 1;
  jpeg.scale_denom = options.ratio;
  HR_RETURN_IF_ERROR(jpeg.Try([&] { jpeg_calc_output_dimensions(&jpeg); }));

  const int64_t height = jpeg.output_height, width = jpeg.output_width;
  const CropWindow window = options.crop.value_or(CropWindow{0, 0, height, width});
  HR_REQUIRE(window.top >= 0 && window.height > 0 && window.height <= height - window.top && window.left >= 0 &&
                 window.width > 0 && window.width <= width - window.left,
             "the crop window of ", window.height, " x ", window.width, " at (", window.top, ", ", window.left,
             ") does not lie within its ", height, " x ", width, " pixels");
  HR_ASSIGN_OR_RETURN(Tensor image, Tensor::Allocate(kUint8, {window.height, window.width, channels}));
  HR_ASSIGN_OR_RETURN(const int64_t rows, ReadRows(jpeg, window, image));
  HR_REQUIRE(rows == window.height ||
                 static_cast<float>(rows) / static_cast<float>(window.height) >= options.acceptable_fraction,
             kTruncated, ", after ", rows, " of ", window.height, " rows");
  std::ranges::fill(image.values<uint8_t>().subspan(rows * window.width * channels), 0);
  return image;
}

absl::StatusOr<Shape> ReadJpegShape(std::string_view bytes) {
  Decoder jpeg(bytes, /*recover=*/false);
  HR_RETURN_IF_ERROR(Annotate(jpeg.ReadHeader(), "cannot read the header of the JPEG file"));
  return Shape({jpeg.image_height, jpeg.image_width, jpeg.num_components});
}

absl::StatusOr<std::string> EncodeJpeg(const Tensor& image, const JpegEncoding& options) {
  const Shape& shape = image.shape();
  HR_REQUIRE(image.dtype() == kUint8 && shape.rank() == 3 && (shape[2] == 1 || shape[2] == 3),
             "an image must be uint8 [height, width, 1 or 3], not ", image.dtype(), shape);
  HR_REQUIRE(image.num_elements() > 0 && std::max(shape[0], shape[1]) <= JPEG_MAX_DIMENSION, "an image of shape ",
             shape, " is empty, or too large for JPEG");
  HR_REQUIRE(options.quality >= 0 && options.quality <= 100, "the quality must be from 0 to 100, but is ",
             options.quality);
  const std::string xmp = absl::StrCat("http://ns.adobe.com/xap/1.0/", std::string(1, '\0'), options.xmp_metadata);

  Encoder jpeg;
  const absl::Status status = jpeg.Try([&] {
    jpeg.Create();
    jpeg.image_height = shape[0];
    jpeg.image_width = shape[1];
    jpeg.input_components = shape[2];
    jpeg.in_color_space = shape[2] == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(&jpeg);
    jpeg.optimize_coding = options.optimize_size ? TRUE : FALSE;
    jpeg.density_unit = options.density_per_cm ? 2 : 1;
    jpeg.X_density = options.x_density;
    jpeg.Y_density = options.y_density;
    jpeg_set_quality(&jpeg, options.quality, /*force_baseline=*/TRUE);
    if (options.progressive) jpeg_simple_progression(&jpeg);
    if (!options.chroma_downsampling) jpeg.comp_info[0].h_samp_factor = jpeg.comp_info[0].v_samp_factor = 1;
    jpeg_start_compress(&jpeg, /*write_all_tables=*/TRUE);
    if (!options.xmp_metadata.empty()) {
      jpeg_write_marker(&jpeg, JPEG_APP0 + 1, reinterpret_cast<const JOCTET*>(xmp.data()), xmp.size());
    }
    for (int64_t y = 0; y < shape[0]; ++y) {
      JSAMPROW row = image.data<uint8_t>() + y * shape[1] * shape[2];
      jpeg_write_scanlines(&jpeg, &row, 1);
    }
    jpeg_finish_compress(&jpeg);
  });
  HR_RETURN_IF_ERROR(Annotate(status, "cannot encode a JPEG file"));
  return jpeg.Written();
}

}  // namespace hr
