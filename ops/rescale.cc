// ScaleAndTranslate: resizing with a choice of filters, which is behind TensorFlow 2's antialiasing and Lanczos
// methods.
#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numbers>
#include <string>

#include "absl/strings/match.h"
#include "ops/common.h"
#include "ops/cpu/resample.h"
#include "ops/shape_math.h"
#include "ops/window.h"

namespace hr::ops {
namespace {

struct Filter {
  std::string_view name;
  float radius;
  float (*weight)(float distance);
};

template <int kLobes>
float Lanczos(float x) {
  const float angle = std::numbers::pi_v<float> * x;
  return x > kLobes ? 0 : x <= 1e-3f ? 1 : kLobes * std::sin(angle) * std::sin(angle / kLobes) / (angle * angle);
}

// The cubic splines of Mitchell and Netravali.
float Spline(float x, float b, float c) {
  if (x >= 2) return 0;
  if (x >= 1) return ((((-b - 6 * c) * x + 6 * b + 30 * c) * x - 12 * b - 48 * c) * x + 8 * b + 24 * c) / 6;
  return (((12 - 9 * b - 6 * c) * x - 18 + 12 * b + 6 * c) * x * x + 6 - 2 * b) / 6;
}

constexpr std::array<Filter, 8> kFilters = {{
    {"lanczos1", 1, Lanczos<1>},
    {"lanczos3", 3, Lanczos<3>},
    {"lanczos5", 5, Lanczos<5>},
    {"gaussian", 1.5f, [](float x) { return x >= 1.5f ? 0 : std::exp(-2 * x * x); }},
    {"box", 1, [](float x) { return x < 0.5f    ? 1.0f
                                    : x == 0.5f ? 0.5f
                                                : 0.0f; }},
    {"triangle", 1, [](float x) { return std::max(1 - x, 0.0f); }},
    {"keyscubic", 2, [](float x) { return Spline(x, 0, 0.5f); }},
    {"mitchellcubic", 2, [](float x) { return Spline(x, 1.0f / 3, 1.0f / 3); }},
}};

absl::StatusOr<Filter> FilterOf(const NodeContext& c) {
  const std::string& name = c.attr<std::string>("kernel_type");
  for (const Filter& filter : kFilters) {
    if (absl::EqualsIgnoreCase(filter.name, name)) return filter;
  }
  return Invalid("attr 'kernel_type' is '", name, "', which is not a known filter");
}

// Both ops have the scale as input 2, and the translation as input 3.
absl::Status CheckScaling(const ShapeContext& c, const Shape& images, const Shape& resized) {
  HR_RETURN_IF_ERROR(FilterOf(c).status());
  HR_REQUIRE(images[1] != 0 && images[2] != 0 && images[3] != 0 && resized[1] != 0 && resized[2] != 0 &&
                 images.dim(0).CouldBe(resized[0]) && images.dim(3).CouldBe(resized[3]),
             "cannot resize images of shape ", images, " to ", resized);
  for (const int input : {2, 3}) {
    const std::string& name = InputArg(c.node(), input).name;
    HR_REQUIRE(c.input(input).CouldBe({2}), "'", name, "' must hold 2 numbers, but has shape ", c.input(input));
    for (const float number : c.value(input) != nullptr ? c.value(input)->values<float>() : absl::Span<float>()) {
      HR_REQUIRE(input == 2 ? std::isnormal(number) && number > 0 : std::isfinite(number), "'", name, "' cannot hold ",
                 number);
    }
  }
  return absl::OkStatus();
}

// A place of the output whose centre lies outside the image gets no taps, and so is 0.
cpu::Taps TapsAlong(const NodeContext& c, const Filter& filter, int axis, int64_t from, int64_t to) {
  const float step = 1 / c.value(2)->data<float>()[axis], start = -step * c.value(3)->data<float>()[axis];
  const float width = c.attr<bool>("antialias") ? std::max(step, 1.0f) : 1, reach = filter.radius * width;
  const auto within = [&](float place) { return static_cast<int64_t>(std::clamp<double>(place, 0, from - 1)); };
  cpu::Taps taps(to);
  for (int64_t i = 0; i < to; ++i) {
    const float centre = (static_cast<float>(i) + 0.5f) * step + start;
    if (!(centre >= 0 && centre <= static_cast<float>(from))) continue;
    float total = 0;
    const int64_t last = within(std::floor(centre + reach - 0.5f));
    for (int64_t place = within(std::ceil(centre - reach - 0.5f)); place <= last; ++place) {
      taps[i].push_back({place, filter.weight(std::abs((static_cast<float>(place) + 0.5f - centre) * (1 / width)))});
      total += taps[i].back().weight;
    }
    if (std::abs(total) < 1000 * std::numeric_limits<float>::min()) taps[i].clear();
    for (cpu::Tap& tap : taps[i]) tap.weight /= total;
  }
  return taps;
}

Op Scaling(std::string_view name, std::string_view signature, bool gradient) {
  return Op(name, signature)
      .Optional("kernel_type", std::string("lanczos3"))
      .Optional("antialias", true)
      .DecidedBy({"scale", "translation"})
      .Cpu([gradient](PrepareContext& c) -> absl::StatusOr<Kernel> {
        HR_ASSIGN_OR_RETURN(const Filter filter, FilterOf(c));
        const auto taps = [&](int axis) {
          const int64_t in = c.input(0)[axis + 1], out = c.output()[axis + 1];
          return gradient ? cpu::Transposed(TapsAlong(c, filter, axis, out, in), out)
                          : TapsAlong(c, filter, axis, in, out);
        };
        return cpu::Resample(c, taps(0), taps(1));
      });
}

// The op of this name, with the scaling and the filter of `node`.
Value ScaledLike(const Node& node, const char* op, Value first, Value second) {
  return Build(op, {first, second, node.inputs()[2], node.inputs()[3]}, AttrsNamed(node, {"kernel_type", "antialias"}));
}

const RegisteredOp kScaleAndTranslate =
    Scaling("ScaleAndTranslate",
            "images: T, size: int32, scale: float32, translation: float32 -> resized_images: float32",
            /*gradient=*/false)
        .Type("T", kFloats | kSignedIntegers | DTypeSet{kUint8, kUint16})
        .DecidedBy({"size"})
        .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
          HR_ASSIGN_OR_RETURN(const Shape images, c.WithRank(0, 4));
          HR_ASSIGN_OR_RETURN(const Shape size, SpelledSizes(c, 1, 2));
          Shape resized = {images[0], size[0], size[1], images[3]};
          HR_RETURN_IF_ERROR(CheckScaling(c, images, resized));
          return resized;
        })
        .LowerIf([](const Node& node) { return node.inputs()[0].dtype() != kFloat; },
                 [](Rewrite& r) {
                   return Values{ScaledLike(r.node(), "ScaleAndTranslate", Cast(r.input(0), kFloat), r.input(1))};
                 })
        .Gradient([](const GradContext& g) {
          if (!g.needs(0)) return Grads();
          const Value back = ScaledLike(g.node(), "ScaleAndTranslateGrad", g.dy(), Cast(g.input(0), kFloat));
          return Grads{Cast(back, g.input(0).dtype())};
        });

const RegisteredOp kScaleAndTranslateGrad =
    Scaling("ScaleAndTranslateGrad", "grads: T, original_image: T, scale: float32, translation: float32 -> output: T",
            /*gradient=*/true)
        .Type("T", {kFloat})
        .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
          HR_ASSIGN_OR_RETURN(const Shape resized, c.WithRank(0, 4));
          HR_ASSIGN_OR_RETURN(Shape images, c.WithRank(1, 4));
          HR_RETURN_IF_ERROR(CheckScaling(c, images, resized));
          return images;
        })
        .Gradient([](const GradContext& g) {
          return Grads{ScaledLike(g.node(), "ScaleAndTranslate", g.dy(), Between(ShapeOf(g.input(0)), 1, 3))};
        });

}  // namespace
}  // namespace hr::ops
