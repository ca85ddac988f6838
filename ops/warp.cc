// Projective transforms, which are behind Keras's random rotations, zooms and shifts. The numbers [a, b, c, d, e, f, g,
// h] give the output's pixel (x, y) the value at ((ax + by + c) / k, (dx + ey + f) / k), where k = gx + hy + 1.
#include <algorithm>
#include <array>
#include <cmath>
#include <string>
#include <type_traits>

#include "core/dispatch.h"
#include "ops/composite.h"
#include "ops/media.h"
#include "ops/shape_math.h"
#include "ops/window.h"

namespace hr::ops {
namespace {

absl::StatusOr<Shape> WarpedShape(ShapeContext& c) {
  HR_ASSIGN_OR_RETURN(Shape images, c.WithRank(0, 4));
  HR_REQUIRE(c.input(1).CouldBe({1, 8}) || c.input(1).CouldBe({images[0], 8}),
             "'transforms' must be [1, 8] or [batch, 8] for images of shape ", images, ", but has shape ", c.input(1));
  HR_ASSIGN_OR_RETURN(const Shape size, SpelledSizes(c, 2, 2));
  HR_REQUIRE(size[0] != 0 && size[1] != 0, "'output_shape' must be positive, but is ", size);
  HR_RETURN_IF_ERROR(RequireScalars(c, 3));
  return images.Set(1, size[0]).Set(2, size[1]);
}

// The fill modes: where a place beyond an axis of this length is taken from.
using FillMode = float (*)(float place, float length);

float Stay(float place, float) { return place; }

float Nearest(float place, float length) { return std::max(std::min(place, length - 1), 0.0f); }

float Reflect(float place, float length) {
  const float period = 2 * length, folded = std::fmod(place, period);
  if (folded < 0) return Nearest(folded < -length ? folded + period : -folded - 1, length);
  return Nearest(folded >= length ? period - folded - 1 : folded, length);
}

// TensorFlow counts the turns by the last pixel's place, and not by the length.
float Wrap(float place, float length) {
  if (length <= 1) return 0;
  if (place < 0) return Nearest(place + length * (std::trunc(-place / (length - 1)) + 1), length);
  return place > length - 1 ? Nearest(place - length * std::trunc(place / (length - 1)), length) : place;
}

FillMode FillModeOf(const std::string& name) {
  return name == "REFLECT" ? Reflect : name == "WRAP" ? Wrap : name == "NEAREST" ? Nearest : Stay;
}

// One image, and `fill` all around it.
template <class T>
struct Plane {
  // Null if it lies outside.
  const T* Pixel(float y, float x) const {
    if (!(y >= 0 && y < static_cast<double>(height) && x >= 0 && x < static_cast<double>(width))) return nullptr;
    return pixels + (static_cast<int64_t>(y) * width + static_cast<int64_t>(x)) * channels;
  }

  void Pick(float y, float x, T* out) const {
    const T* pixel = Pixel(std::round(y), std::round(x));
    pixel != nullptr ? std::copy_n(pixel, channels, out) : std::fill_n(out, channels, fill);
  }

  void Blend(float y, float x, T* out) const {
    using Real = std::conditional_t<std::is_same_v<T, double>, double, float>;
    const float top = std::floor(y), left = std::floor(x), bottom = top + 1, right = left + 1;
    const std::array corners = {Pixel(top, left), Pixel(top, right), Pixel(bottom, left), Pixel(bottom, right)};
    for (int64_t i = 0; i < channels; ++i) {
      const auto at = [&](int corner) { return static_cast<Real>(corners[corner] ? corners[corner][i] : fill); };
      const Real upper = (right - x) * at(0) + (x - left) * at(1), lower = (right - x) * at(2) + (x - left) * at(3);
      out[i] = static_cast<T>((bottom - y) * upper + (y - top) * lower);
    }
  }

  const T* pixels;
  int64_t height, width, channels;
  T fill;
};

template <class T>
Kernel WarpKernel(const PrepareContext& c) {
  const Shape &in = c.input(0), &out = c.output();
  const int64_t transform_step = c.input(1)[0] == 1 ? 0 : 8, image_size = in.Sub(1).num_elements();
  return [=, mode = FillModeOf(c.attr<std::string>("fill_mode")), convert = FindConverter(kFloat, kDTypeOf<T>),
          blend = c.attr<std::string>("interpolation") == "BILINEAR"](RunContext& run) {
    T fill{};
    convert(run.input(3), &fill, 1);
    run.ParallelFor(out[0] * out[1], out[2] * (40 + 4 * out[3]), [&](int64_t begin, int64_t end, int) {
      for (int64_t row = begin; row < end; ++row) {
        const Plane<T> plane = {run.input<T>(0) + row / out[1] * image_size, in[1], in[2], in[3], fill};
        const float* t = run.input<float>(1) + row / out[1] * transform_step;
        for (int64_t column = 0; column < out[2]; ++column) {
          T* pixel = run.output<T>() + (row * out[2] + column) * out[3];
          const auto x = static_cast<float>(column), y = static_cast<float>(row % out[1]);
          const float depth = t[6] * x + t[7] * y + 1;
          const float from_x = (t[0] * x + t[1] * y + t[2]) / depth, from_y = (t[3] * x + t[4] * y + t[5]) / depth;
          if (!std::isfinite(from_x) || !std::isfinite(from_y)) {
            std::fill_n(pixel, out[3], fill);
          } else if (blend) {
            plane.Blend(mode(from_y, in[1]), mode(from_x, in[2]), pixel);
          } else {
            plane.Pick(mode(from_y, in[1]), mode(from_x, in[2]), pixel);
          }
        }
      }
    });
    return absl::OkStatus();
  };
}

Attrs WarpAttrs(const Node& node) { return AttrsNamed(node, {"interpolation", "fill_mode"}); }

// The four pixels of a sample differ in whether their row and column are even. So warping a mask of each kind gives
// that pixel's weight, and warping the mask times the rows or the columns tells which pixel it is.
Grads WarpGradient(const GradContext& g) {
  if (!g.needs(0)) return {};
  const DType real = g.dy().dtype() == kDouble ? kDouble : kFloat;
  const Value shape = ShapeOf(g.input(0)), batch = At(shape, 0), height = At(shape, 1), width = At(shape, 2);
  const Value rows = Reshape(Iota(height), {-1, 1, 1}), columns = Reshape(Iota(width), {-1, 1});
  const Value kinds = 2 * Build("FloorMod", {rows, 2}) + Build("FloorMod", {columns, 2});
  const Value masks = Cast(Equal(kinds, Iota(4)), kInt32);
  const Value marks = BroadcastTo(Cast(Concat({masks, masks * rows, masks * columns}, -1), real),
                                  Stack({At(ShapeOf(g.input(1)), 0), height, width, 12}));
  const Value warped =
      StopGradient(Build("ImageProjectiveTransformV3", {marks, g.input(1), g.input(2), 0}, WarpAttrs(g.node())));
  const Values parts = BuildAll("Split", {3, warped}, {{"num_split", int64_t{3}}});
  const auto place = [&](int i) { return Cast(Build("Round", {Build("DivNoNan", {parts[i], parts[0]})}), kInt32); };
  const Value pixels = (Reshape(Iota(batch), {-1, 1, 1, 1}) * height + place(1)) * width + place(2);
  const Value shares = ExpandDims(parts[0], -1) * ExpandDims(Cast(g.dy(), real), 3);
  return {Cast(Reshape(Build("UnsortedSegmentSum", {shares, pixels, batch * height * width}), shape), g.dy().dtype())};
}

Op Warp(std::string_view name, std::string_view more_inputs) {
  Op op(name, absl::StrCat("images: dtype, transforms: float32, output_shape: int32", more_inputs,
                           " -> transformed_images: dtype"));
  op.Choice("interpolation", {"NEAREST", "BILINEAR"});
  OpRecord::Of(op).attrs.back().has_default = false;
  return op.Type("dtype", kFloats | DTypeSet{kUint8, kInt32, kInt64})
      .Choice("fill_mode", {"CONSTANT", "REFLECT", "WRAP", "NEAREST"})
      .DecidedBy({"output_shape"})
      .ShapeRule(WarpedShape)
      .Gradient(WarpGradient);
}

const RegisteredOp kImageProjectiveTransformV2 = Warp("ImageProjectiveTransformV2", "").Lower([](Rewrite& r) {
  return BuildAll("ImageProjectiveTransformV3", {r.node().inputs(), {0}}, WarpAttrs(r.node()));
});

const RegisteredOp kImageProjectiveTransformV3 =
    Warp("ImageProjectiveTransformV3", ", fill_value: float32").HalvesInFloat().Cpu([](PrepareContext& c) {
      using Types = Joined<FloatTypes, IndexTypes, internal::TypeList<uint8_t>>;
      return Dispatch<Types>(c.output_type(), [&]<class T>() { return WarpKernel<T>(c); });
    });

}  // namespace
}  // namespace hr::ops
