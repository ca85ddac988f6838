// Colour spaces and adjustments. All are lowered, and so all have gradients.
#include "ops/composite.h"

namespace hr::ops {
namespace {

Value DivNoNan(Value x, Value y) { return Build("DivNoNan", {x, y}); }
Value ClipToUnit(Value x) { return Build("ClipByValue", {x, 0, 1}); }
Values Channels(Value images) { return BuildAll("Unpack", {images}, {{"num", int64_t{3}}, {"axis", int64_t{-1}}}); }

struct Rgb {
  explicit Rgb(Value images)
      : channels(Channels(images)),
        highest(Maximum(Maximum(channels[0], channels[1]), channels[2])),
        lowest(Minimum(Minimum(channels[0], channels[1]), channels[2])),
        chroma(highest - lowest) {}

  // In sixths of a turn from red, from -1 up to 5. Grey has 0.
  Value Hue() const {
    const Value red = channels[0], green = channels[1], blue = channels[2];
    const Value not_red = Select(Equal(green, highest), blue - red + 2 * chroma, red - green + 4 * chroma);
    return DivNoNan(Select(Equal(red, highest), green - blue, not_red), chroma);
  }
  Value Saturation() const { return DivNoNan(chroma, Maximum(highest, 0)); }

  Values channels;
  Value highest, lowest, chroma;
};

// The pixels that have this hue, in sixths from 0 to 6, and that reach from `lowest` to `lowest + chroma`.
Value Pixels(Value hue, Value lowest, Value chroma) {
  const auto channel = [&](Value share) { return lowest + chroma * ClipToUnit(share); };
  return Stack({channel(Abs(hue - 3) - 1), channel(2 - Abs(hue - 2)), channel(2 - Abs(hue - 4))}, -1);
}

auto PixelsShape(int min_rank, Dim channels) {
  return [=](ShapeContext& c) -> absl::StatusOr<Shape> {
    HR_RETURN_IF_ERROR(c.RequireMinRank(0, min_rank));
    HR_RETURN_IF_ERROR(RequireScalars(c, 1));
    Shape shape = c.input(0);
    HR_REQUIRE(shape.dim(-1).CouldBe(channels), "the images must have ", channels, " channels, but have shape ", shape);
    return shape.Set(shape.rank() - 1, channels.Or(shape.dim(-1)));
  };
}

Op Conversion(std::string_view name) {
  return Op(name, "images: T -> output: T").Type("T", kFloats, kFloat).ShapeRule(PixelsShape(1, 3)).HalvesInFloat();
}

const RegisteredOp kRGBToHSV = Conversion("RGBToHSV").Lower([](Rewrite& r) {
  const Rgb rgb(r.input(0));
  const Value turns = rgb.Hue() / 6;
  return Values{Stack({Select(turns < 0, turns + 1, turns), rgb.Saturation(), rgb.highest}, -1)};
});

const RegisteredOp kHSVToRGB = Conversion("HSVToRGB").Lower([](Rewrite& r) {
  const Values hsv = Channels(r.input(0));
  return Values{Pixels(hsv[0] * 6, (1 - hsv[1]) * hsv[2], hsv[1] * hsv[2])};
});

Op Adjustment(std::string_view name, std::string_view amount, Dim channels,
              Value (*adjust)(Value images, Value amount)) {
  return Op(name, absl::StrCat("images: T, ", amount, ": float32 -> output: T"))
      .Type("T", {kHalf, kFloat}, kFloat)
      .ShapeRule(PixelsShape(3, channels))
      .HalvesInFloat()
      .Lower([adjust](Rewrite& r) { return Values{adjust(r.input(0), Reshape(r.input(1), Ints()))}; });
}

const RegisteredOp kAdjustContrastv2 =
    Adjustment("AdjustContrastv2", "contrast_factor", Dim(), [](Value images, Value factor) {
      const Value mean = Mean(images, {-3, -2}, /*keep_dims=*/true);
      return (images - mean) * factor + mean;
    });

const RegisteredOp kAdjustHue = Adjustment("AdjustHue", "delta", 3, [](Value images, Value delta) {
  const Rgb rgb(images);
  return Pixels(Build("FloorMod", {rgb.Hue() + 6 * delta, 6}), rgb.lowest, rgb.chroma);
});

// The hue and the value stay if each channel's distance from the highest one is scaled alike.
const RegisteredOp kAdjustSaturation = Adjustment("AdjustSaturation", "scale", 3, [](Value images, Value scale) {
  const Rgb rgb(images);
  const Value stretch = DivNoNan(ClipToUnit(rgb.Saturation() * scale) * rgb.highest, rgb.chroma);
  const Value highest = ExpandDims(rgb.highest, -1);
  return highest - (highest - images) * ExpandDims(stretch, -1);
});

}  // namespace
}  // namespace hr::ops
