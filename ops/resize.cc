// Resizing images. The positions are worked out in float, as TensorFlow's are, since its rounding picks the pixels.
#include <cmath>
#include <cstring>

#include "ops/common.h"
#include "ops/cpu/resample.h"
#include "ops/shape_math.h"

namespace hr::ops {
namespace {

bool HasHalfPixels(const NodeContext& c) {
  const bool* given = std::get_if<bool>(c.node().FindAttr("half_pixel_centers"));
  return given != nullptr && *given;
}

absl::StatusOr<Shape> WithSize(const ShapeContext& c, const Shape& size) {
  HR_ASSIGN_OR_RETURN(Shape shape, c.WithRank(0, 4));
  HR_REQUIRE(size.num_elements() != 0 && shape[1] != 0 && shape[2] != 0, "cannot resize images of shape ", shape,
             " to ", size);
  HR_REQUIRE(!c.attr<bool>("align_corners") || !HasHalfPixels(c),
             "align_corners and half_pixel_centers cannot both be set");
  return shape.Set(1, size.dim(0)).Set(2, size.dim(1));
}

absl::StatusOr<Shape> ResizeShape(ShapeContext& c) {
  HR_REQUIRE(c.input(1).CouldBe({2}), "'size' must hold a height and a width, but has shape ", c.input(1));
  HR_ASSIGN_OR_RETURN(const Shape size, c.SpelledShape(1));
  return WithSize(c, size);
}

absl::StatusOr<Shape> OriginalShape(ShapeContext& c) {
  HR_ASSIGN_OR_RETURN(const Shape original, c.WithRank(1, 4));
  HR_ASSIGN_OR_RETURN(const Shape resized, WithSize(c, original.Sub(1, 3)));
  const std::optional<Shape> shape = Merge(original, resized);
  HR_REQUIRE(shape, "gradients of shape ", c.input(0), " do not belong to images of shape ", original);
  return *shape;
}

// One axis of a resizing.
struct Scaling {
  Scaling(const NodeContext& c, int64_t from, int64_t to)
      : from(from), to(to), aligned(c.attr<bool>("align_corners")), half_pixels(HasHalfPixels(c)) {
    const int ends = aligned && to > 1 ? 1 : 0;
    scale = static_cast<float>(from - ends) / static_cast<float>(to - ends);
  }

  // Where in the input a place of the output lies. With half pixels, the first is measured from the edge of the first
  // pixel, and otherwise both are measured from its centre.
  float Position(int64_t i) const { return (static_cast<float>(i) + (half_pixels ? 0.5f : 0.0f)) * scale; }
  float FromCentre(int64_t i) const { return Position(i) - (half_pixels ? 0.5f : 0.0f); }
  int64_t Within(float place) const { return std::clamp<int64_t>(static_cast<int64_t>(place), 0, from - 1); }

  int64_t from, to;
  bool aligned, half_pixels;
  float scale;
};

// What each method makes place `i` of the output from.
using Method = cpu::Taps::value_type (*)(const Scaling& s, int64_t i);

cpu::Taps::value_type Nearest(const Scaling& s, int64_t i) {
  return {{s.Within(s.aligned ? std::round(s.Position(i)) : s.Position(i)), 1}};
}

cpu::Taps::value_type Linear(const Scaling& s, int64_t i) {
  const float place = s.FromCentre(i), low = std::floor(place);
  return {{s.Within(low), 1 - (place - low)}, {s.Within(std::ceil(place)), place - low}};
}

// Keys's kernel, at 1024 steps to a pixel. With half pixels, what lies outside the image gets no weight.
cpu::Taps::value_type Cubic(const Scaling& s, int64_t i) {
  const float place = s.FromCentre(i), low = std::floor(place), fraction = std::rint((place - low) * 1024) / 1024;
  const double a = s.half_pixels ? -0.5 : -0.75;
  cpu::Taps::value_type taps;
  float total = 0;
  for (const float step : {-1.0f, 0.0f, 1.0f, 2.0f}) {
    if (s.half_pixels && (low + step < 0 || low + step >= static_cast<float>(s.from))) continue;
    const double x = std::abs(step - fraction);
    const double weight = x <= 1 ? ((a + 2) * x - (a + 3)) * x * x + 1 : ((x - 5) * x + 8) * a * x - 4 * a;
    taps.push_back({s.Within(low + step), static_cast<float>(weight)});
    total += taps.back().weight;
  }
  for (cpu::Tap& tap : taps) tap.weight /= s.half_pixels ? total : 1;
  return taps;
}

// The mean of what the pixel covers.
cpu::Taps::value_type Area(const Scaling& s, int64_t i) {
  const float begin = s.Position(i), end = s.Position(i + 1);
  if (begin == end) return {{s.Within(begin), 1}};
  cpu::Taps::value_type taps;
  for (auto place = static_cast<int64_t>(begin); static_cast<float>(place) < end; ++place) {
    const float covered = std::min(static_cast<float>(place + 1), end) - std::max(static_cast<float>(place), begin);
    taps.push_back({std::min(place, s.from - 1), covered / s.scale});
  }
  return taps;
}

// A gradient's output is the image that was resized.
cpu::Taps TapsAlong(const NodeContext& c, int axis, Method method, bool gradient = false) {
  const Scaling scaling(c, (gradient ? c.output() : c.input(0))[axis], (gradient ? c.input(0) : c.output())[axis]);
  cpu::Taps taps(scaling.to);
  for (int64_t i = 0; i < scaling.to; ++i) taps[i] = method(scaling, i);
  return gradient ? cpu::Transposed(taps, scaling.from) : taps;
}

KernelFactory Resampling(Method method, bool gradient = false) {
  return [=](PrepareContext& c) {
    return cpu::Resample(c, TapsAlong(c, 1, method, gradient), TapsAlong(c, 2, method, gradient));
  };
}

struct Blend {
  int64_t low;
  int64_t high;
  float weight;  // of the high one
};

std::vector<Blend> Blends(const NodeContext& c, int axis) {
  std::vector<Blend> blends;
  for (const auto& taps : TapsAlong(c, axis, Linear)) blends.push_back({taps[0].place, taps[1].place, taps[1].weight});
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
    for (const auto& taps : TapsAlong(c, axis, Nearest)) places.push_back(taps[0].place);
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

Attrs AlignmentOf(const Node& node) { return AttrsNamed(node, {"align_corners", "half_pixel_centers"}); }

Value SizeOfImages(Value images) { return Between(ShapeOf(images), 1, 3); }

// Computes in float32, whatever the type of the images in this input.
auto InFloat(int images) {
  return [images](Op& op) {
    op.LowerIf(
        [images](const Node& node) { return node.inputs()[images].dtype() != kFloat; },
        [images](Rewrite& r) {
          Values inputs = r.node().inputs();
          inputs[images] = Cast(inputs[images], kFloat);
          return Values{Cast(Build(r.node().op_name(), inputs, AlignmentOf(r.node())), r.node().output().dtype())};
        });
  };
}

Op Resize(std::string_view name, std::string_view signature = "images: T, size: int32 -> resized_images: float32") {
  return Op(name, signature)
      .Type("T", kReals)
      .Optional("align_corners", false)
      .DecidedBy({"size"})
      .With(IndependentRows)
      .ShapeRule(ResizeShape);
}

Op Interpolation(const std::string& name) {
  return Resize(name).Optional("half_pixel_centers", false).With(InFloat(0)).Gradient([name](const GradContext& g) {
    // Only the shape of the images matters, and TensorFlow takes few types here.
    const Value images = g.input(0).dtype() == kFloat ? g.input(0) : Build("Fill", {ShapeOf(g.input(0)), 0.0});
    return Grads{Cast(Build(name + "Grad", {g.dy(), images}, AlignmentOf(g.node())), g.input(0).dtype())};
  });
}

Op InterpolationGrad(const std::string& name, Method method) {
  return Op(name + "Grad", "grads: float32, original_image: T -> output: T")
      .Type("T", kFloats)
      .Optional("align_corners", false)
      .Optional("half_pixel_centers", false)
      .ShapeRule(OriginalShape)
      .With(InFloat(1))
      .Cpu(Resampling(method, /*gradient=*/true))
      .Gradient([name](const GradContext& g) {
        return Grads{Build(name, {g.dy(), SizeOfImages(g.input(0))}, AlignmentOf(g.node()))};
      });
}

const RegisteredOp kResizeBilinear = Interpolation("ResizeBilinear").Cpu(PrepareBilinear);
const RegisteredOp kResizeBilinearGrad = InterpolationGrad("ResizeBilinear", Linear);
const RegisteredOp kResizeBicubic = Interpolation("ResizeBicubic").Cpu(Resampling(Cubic));
const RegisteredOp kResizeBicubicGrad = InterpolationGrad("ResizeBicubic", Cubic);

Op Picking(std::string_view name, std::string_view signature, const char* adjoint) {
  return Resize(name, signature).Optional("half_pixel_centers", false).Gradient([adjoint](const GradContext& g) {
    return Grads{Build(adjoint, {g.dy(), SizeOfImages(g.input(0))}, AlignmentOf(g.node()))};
  });
}

const RegisteredOp kResizeNearestNeighbor =
    Picking("ResizeNearestNeighbor", "images: T, size: int32 -> resized_images: T", "ResizeNearestNeighborGrad")
        .Cpu(PrepareNearest);
const RegisteredOp kResizeNearestNeighborGrad =
    Picking("ResizeNearestNeighborGrad", "grads: T, size: int32 -> output: T", "ResizeNearestNeighbor")
        .Type("T", kFloats)
        .HalvesInFloat()
        .Cpu(Resampling(Nearest, /*gradient=*/true));

// TensorFlow has no op for this. Resizing an identity matrix gives the matrix of the map along an axis.
Grads AreaGradient(const GradContext& g) {
  const Value shape = ShapeOf(g.input(0)), resized = ShapeOf(g.output());
  const auto matrix = [&](int axis) {
    const Value from = At(shape, axis), to = At(resized, axis);
    const Value identity = Reshape(Build("OneHot", {Iota(from), from, 1.0, 0.0}), Stack({1, from, 1, from}));
    return Reshape(Build("ResizeArea", {identity, Stack({to, 1})}, AlignmentOf(g.node())), Stack({to, from}));
  };
  const Value rows =
      Reshape(MatMul(matrix(2), g.dy(), true), Stack({At(shape, 0), At(resized, 1), At(shape, 2) * At(shape, 3)}));
  return {Cast(Reshape(MatMul(matrix(1), rows, true), shape), g.input(0).dtype())};
}

const RegisteredOp kResizeArea = Resize("ResizeArea").With(InFloat(0)).Cpu(Resampling(Area)).Gradient(AreaGradient);

}  // namespace
}  // namespace hr::ops
