#include "cli/pixels.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "core/io/image.h"

namespace hr::cli {
namespace {

struct Layout {
  Shape shape;
  int64_t channels = 0;
  bool channels_first = false;
};

// Most likely first.
std::vector<Layout> Layouts(const Shape& image) {
  const int64_t height = image[0], width = image[1];
  const Ints depths = {image[2], 3, 1, 4};
  std::vector<Layout> layouts;
  const auto add = [&](const Shape& one, int64_t channels, bool channels_first) {
    layouts.push_back({Shape(one).Insert(0, 1), channels, channels_first});
    layouts.push_back({one, channels, channels_first});
  };
  for (const int64_t channels : depths) add({height, width, channels}, channels, false);
  add({height, width}, 1, false);
  for (const int64_t channels : depths) add({channels, height, width}, channels, true);
  for (const int64_t channels : depths) add({height * width * channels}, channels, false);
  return layouts;
}

absl::StatusOr<Tensor> MoveChannelsFirst(const Tensor& image, const Shape& shape) {
  HR_ASSIGN_OR_RETURN(Tensor planes, Tensor::Allocate(image.dtype(), shape));
  const int64_t channels = image.shape()[2], pixels = image.num_elements() / channels, size = SizeOf(image.dtype());
  for (int64_t i = 0; i < image.num_elements(); ++i) {
    std::memcpy(static_cast<char*>(planes.raw()) + (i % channels * pixels + i / channels) * size,
                static_cast<const char*>(image.raw()) + i * size, size);
  }
  return planes;
}

}  // namespace

absl::StatusOr<Tensor> ReadPixels(std::string_view file, const TensorSpec& input, ShapeTest accepts) {
  DecodeOptions options = {.dtype = input.dtype == kUint16 ? kUint16 : kUint8};
  HR_ASSIGN_OR_RETURN(Tensor image, DecodeImage(file, options));
  std::vector<Layout> layouts = Layouts(image.shape());
  std::erase_if(layouts, [&](const Layout& layout) { return !input.shape.CouldBe(layout.shape); });
  HR_REQUIRE(!layouts.empty(), "the image is ", image.shape()[1], " wide and ", image.shape()[0],
             " high, which does not suit the shape ", input.shape, ". Resize it first.");
  // If the graph accepts none, the run will say why.
  const DType dtype = input.dtype == kUnknownType ? options.dtype : input.dtype;
  const auto accepted =
      std::ranges::find_if(layouts, [&](const Layout& layout) { return accepts(dtype, layout.shape); });
  const Layout& layout = accepted != layouts.end() ? *accepted : layouts[0];

  if (layout.channels != image.shape()[2]) {
    options.channels = static_cast<int>(layout.channels);
    HR_ASSIGN_OR_RETURN(image, DecodeImage(file, options));
  }
  return layout.channels_first ? MoveChannelsFirst(image, layout.shape) : image.View(layout.shape);
}

}  // namespace hr::cli
