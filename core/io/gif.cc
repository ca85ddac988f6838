#include "core/io/gif.h"

#include <gif_lib.h>

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "core/io/image.h"

namespace hr {
namespace {

// Goes through the frames of a file, and holds none of them.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes), file_(DGifOpen(&rest_, TakeBytes, &open_error_)) {}
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  ~Reader() { DGifCloseFile(file_, nullptr); }

  // Moves on to the next frame, and returns whether there is one. The one before must have been skipped or drawn.
  absl::StatusOr<bool> Next() {
    if (file_ == nullptr) return Error(open_error_);
    transparent_ = NO_TRANSPARENT_COLOR;
    GifRecordType record = UNDEFINED_RECORD_TYPE;
    // Many files lack their trailer, or have rubbish in its place.
    while (DGifGetRecordType(file_, &record) == GIF_OK && record != TERMINATE_RECORD_TYPE) {
      if (record == IMAGE_DESC_RECORD_TYPE) {
        HR_RETURN_IF_ERROR(Check(DGifGetImageHeader(file_)));
        HR_REQUIRE(frame().Width > 0 && frame().Height > 0, "it has an empty frame");
        return true;
      }
      HR_RETURN_IF_ERROR(ReadExtension());
    }
    return false;
  }

  const GifImageDesc& frame() const { return file_->Image; }

  absl::Status Skip() {
    int code_size = 0;
    GifByteType* block = nullptr;
    HR_RETURN_IF_ERROR(Check(DGifGetCode(file_, &code_size, &block)));
    while (block != nullptr) HR_RETURN_IF_ERROR(Check(DGifGetCodeNext(file_, &block)));
    return absl::OkStatus();
  }

  // What lies outside the canvas is cut off.
  absl::Status Draw(uint8_t* canvas, int64_t height, int64_t width) {
    const ColorMapObject* palette = frame().ColorMap != nullptr ? frame().ColorMap : file_->SColorMap;
    HR_REQUIRE(palette != nullptr, "a frame has no palette");
    using Passes = std::vector<std::pair<int, int>>;  // the first row, and the step
    const Passes passes = frame().Interlace ? Passes{{0, 8}, {4, 8}, {2, 4}, {1, 2}} : Passes{{0, 1}};
    std::vector<GifPixelType> line(frame().Width);
    const int64_t visible = std::min<int64_t>(frame().Width, width - frame().Left);
    for (const auto& [first, step] : passes) {
      for (int64_t y = frame().Top + first; y < frame().Top + frame().Height; y += step) {
        HR_RETURN_IF_ERROR(Check(DGifGetLine(file_, line.data(), frame().Width)));
        for (int64_t x = 0; y < height && x < visible; ++x) {
          if (line[x] == transparent_) continue;
          HR_REQUIRE(line[x] < palette->ColorCount, "a pixel has a colour that is not in the palette");
          const GifColorType& color = palette->Colors[line[x]];
          std::ranges::copy(std::initializer_list{color.Red, color.Green, color.Blue},
                            canvas + 3 * (y * width + frame().Left + x));
        }
      }
    }
    return absl::OkStatus();
  }

 private:
  static int TakeBytes(GifFileType* file, GifByteType* to, int count) {
    auto& rest = *static_cast<std::string_view*>(file->UserData);
    const size_t taken = rest.copy(reinterpret_cast<char*>(to), count);
    rest.remove_prefix(taken);
    return static_cast<int>(taken);
  }

  absl::Status Error(int code) const {
    const char* message = rest_.empty() ? "the file ends too early" : GifErrorString(code);
    return Invalid(message != nullptr ? message : "the file is damaged");
  }
  absl::Status Check(int result) const { return result == GIF_OK ? absl::OkStatus() : Error(file_->Error); }

  absl::Status ReadExtension() {
    int kind = 0;
    GifByteType* block = nullptr;  // its length comes first
    HR_RETURN_IF_ERROR(Check(DGifGetExtension(file_, &kind, &block)));
    GraphicsControlBlock control{};
    if (kind == GRAPHICS_EXT_FUNC_CODE && block != nullptr &&
        DGifExtensionToGCB(block[0], block + 1, &control) == GIF_OK) {
      transparent_ = control.TransparentColor;
    }
    while (block != nullptr) HR_RETURN_IF_ERROR(Check(DGifGetExtensionNext(file_, &block)));
    return absl::OkStatus();
  }

  std::string_view rest_;
  int open_error_ = 0;
  GifFileType* file_;
  int transparent_ = NO_TRANSPARENT_COLOR;
};

// [frames, height, width, 3], found without decompressing anything.
absl::StatusOr<Shape> Measure(std::string_view bytes) {
  Reader reader(bytes);
  int frames = 0, height = 0, width = 0;
  for (;; ++frames) {
    HR_ASSIGN_OR_RETURN(const bool found, reader.Next());
    if (!found) break;
    height = std::max(height, reader.frame().Height);
    width = std::max(width, reader.frame().Width);
    HR_RETURN_IF_ERROR(reader.Skip());
  }
  HR_REQUIRE(frames > 0, "it has no frame");
  return Shape({frames, height, width, 3});
}

}  // namespace

absl::StatusOr<Tensor> DecodeGif(std::string_view bytes, bool all_frames) {
  HR_ASSIGN_OR_RETURN(Shape shape, Measure(bytes));
  if (!all_frames) shape.Set(0, 1);
  // LZW reaches 2,730 pixels a byte, and a frame may cover only part of the canvas.
  HR_RETURN_IF_ERROR(CheckImageSize(shape, bytes, 10'000));
  HR_ASSIGN_OR_RETURN(Tensor frames, Tensor::Allocate(kUint8, shape));

  Reader reader(bytes);
  const int64_t size = shape.Sub(1).num_elements();
  for (int64_t i = 0; i < shape[0]; ++i) {
    uint8_t* canvas = frames.data<uint8_t>() + i * size;
    i == 0 ? std::fill_n(canvas, size, 0) : std::copy_n(canvas - size, size, canvas);
    HR_ASSIGN_OR_RETURN(const bool found, reader.Next());
    HR_REQUIRE(found, "frame ", i, " is damaged");
    HR_RETURN_IF_ERROR(reader.Draw(canvas, shape[1], shape[2]));
  }
  return all_frames ? frames : frames.View(shape.Sub(1));
}

}  // namespace hr
