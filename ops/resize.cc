// Resizing images. The positions are worked out in float, as TensorFlow's are, since its rounding picks the pixels.
#include <cmath>
#include <cstring>

#include "graph/editor.h"
#include "ops/common.h"

namespace hr::ops {
namespace {

absl::StatusOr<Shape> ResizeShape(ShapeContext& c) {
  HR_ASSIGN_OR_RETURN(Shape shape, c.WithRank(0, 4));
  HR_REQUIRE(c.input(1).CouldBe({2}), "'size' must hold a height and a width, but has shape ", c.input(1));
  HR_ASSIGN_OR_RETURN(const Shape size, c.SpelledShape(1));
  HR_REQUIRE(size.num_elements() != 0 && shape[1] != 0 && shape[2] != 0, "cannot resize images of shape ", shape,
             " to ", size);
  HR_REQUIRE(!c.attr<bool>("align_corners") || !c.attr<bool>("half_pixel_centers"),
             "align_corners and half_pixel_centers cannot both be set");
  return shape.Set(1, size.dim(0)).Set(2, size.dim(1));
}

// Where in the input each place along an axis of the output lies. With half_pixel_centers, that is measured from the
// edge of the first pixel, and otherwise from its centre.
std::vector<float> Positions(const NodeContext& c, int axis) {
  const int64_t from = c.input(0)[axis], to = c.output()[axis];
  const int aligned = c.attr<bool>("align_corners") && to > 1 ? 1 : 0;
  const float scale = static_cast<float>(from - aligned) / static_cast<float>(to - aligned);
  const float shift = c.attr<bool>("half_pixel_centers") ? 0.5f : 0.0f;
  std::vector<float> positions(to);
  for (int64_t i = 0; i < to; ++i) positions[i] = (static_cast<float>(i) + shift) * scale;
  return positions;
}

struct Blend {
  int64_t low;
  int64_t high;
  float weight;  // of the high one
};

std::vector<Blend> Blends(const NodeContext& c, int axis) {
  const auto within = [&](float place) {
    return std::clamp<int64_t>(static_cast<int64_t>(place), 0, c.input(0)[axis] - 1);
  };
  std::vector<Blend> blends;
  for (float place : Positions(c, axis)) {
    if (c.attr<bool>("half_pixel_centers")) place -= 0.5f;
    blends.push_back({within(std::floor(place)), within(std::ceil(place)), place - std::floor(place)});
  }
  return blends;
}

void Mix(const float* __restrict low, const float* __restrict high, float weight, float* __restrict out,
         int64_t count) {
  for (int64_t i = 0; i < count; ++i) out[i] = low[i] + (high[i] - low[i]) * weight;
}

// Each row of the input that is needed is stretched once, and then serves all the output rows that lie beside it.
absl::StatusOr<Kernel> PrepareBilinear(PrepareContext& c) {
  if (c.input(0) == c.output()) return ViewOfInput(c);
  const int64_t channels = c.output()[3], length = c.output()[2] * channels;
  const int64_t scratch = c.Reserve(Dim(c.threads()) * 2 * length * sizeof(float));
  return [=, input = c.input(0), rows = Blends(c, 1), columns = Blends(c, 2)](RunContext& run) {
    run.ParallelFor(input[0] * std::ssize(rows), 20 + length, [&](int64_t begin, int64_t end, int worker) {
      std::array<int64_t, 2> held = {-1, -1};
      const auto stretched = [&](int64_t row) {
        float* line = run.scratch<float>(scratch) + (2 * worker + row % 2) * length;
        if (std::exchange(held[row % 2], row) == row) return line;
        const float* from = run.input<float>(0) + row * input[2] * channels;
        for (float* out = line; const Blend& x : columns) {
          Mix(from + x.low * channels, from + x.high * channels, x.weight, out, channels);
          out += channels;
        }
        return line;
      };
      for (int64_t row = begin; row < end; ++row) {
        const Blend& y = rows[row % rows.size()];
        const int64_t top = row / std::ssize(rows) * input[1];
        Mix(stretched(top + y.low), stretched(top + y.high), y.weight, run.output<float>() + row * length, length);
      }
    });
    return absl::OkStatus();
  };
}

absl::StatusOr<Kernel> PrepareNearest(PrepareContext& c) {
  const auto nearest = [&](int axis) {
    std::vector<int64_t> places;
    for (const float place : Positions(c, axis)) {
      places.push_back(std::min(static_cast<int64_t>(c.attr<bool>("align_corners") ? std::round(place) : place),
                                c.input(0)[axis] - 1));
    }
    return places;
  };
  const int64_t pixel = c.output()[3] * SizeOf(c.output_type());
  return [pixel, input = c.input(0), rows = nearest(1), columns = nearest(2)](RunContext& run) {
    run.ParallelFor(
        input[0] * std::ssize(rows), std::ssize(columns) * (8 + pixel / 12), [&](int64_t begin, int64_t end, int) {
          char* out = run.output<char>() + begin * std::ssize(columns) * pixel;
          for (int64_t row = begin; row < end; ++row) {
            const char* from =
                run.input<char>(0) + (row / std::ssize(rows) * input[1] + rows[row % rows.size()]) * input[2] * pixel;
            for (const int64_t column : columns)
              std::memcpy(std::exchange(out, out + pixel), from + column * pixel, pixel);
          }
        });
    return absl::OkStatus();
  };
}

Op Resize(std::string_view name, std::string_view result) {
  return Op(name, absl::StrCat("images: T, size: int32 -> resized_images: ", result))
      .Type("T", kReals)
      .Optional("align_corners", false)
      .Optional("half_pixel_centers", false)
      .DecidedBy({"size"})
      .ShapeRule(ResizeShape);
}

Values BilinearInFloat(Rewrite& r) {
  Attrs attrs = AttrsOf(r.node());
  attrs.erase("T");
  return {r.Add("ResizeBilinear", {r.Add("Cast", {r.input(0)}, {{"DstT", kFloat}}), r.input(1)}, std::move(attrs))};
}

const RegisteredOp kResizeBilinear =
    Resize("ResizeBilinear", "float32")
        .LowerIf([](const Node& node) { return node.inputs()[0].dtype() != kFloat; }, BilinearInFloat)
        .Cpu(PrepareBilinear);
const RegisteredOp kResizeNearestNeighbor = Resize("ResizeNearestNeighbor", "T").Cpu(PrepareNearest);

}  // namespace
}  // namespace hr::ops
