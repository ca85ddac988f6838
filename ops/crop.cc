// CropAndResize: a grid of samples within each box. A box is [top, left, bottom, right], from 0 at the centre of the
// image's first pixel to 1 at that of its last. The places are worked out in float, as TensorFlow's are, since its
// rounding decides which samples lie outside.
#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <string>

#include "ops/media.h"
#include "ops/shape_math.h"
#include "ops/window.h"

namespace hr::ops {
namespace {

// The number of boxes, from the inputs `boxes` and `box_ind`, which start at `first`.
absl::StatusOr<Dim> CountBoxes(const ShapeContext& c, int first) {
  const Shape &boxes = c.input(first), &owners = c.input(first + 1);
  if (boxes.num_elements() == 0 && owners.num_elements() == 0) return Dim(0);
  HR_REQUIRE(owners.CouldBe({Dim()}) && boxes.CouldBe({owners.dim(0), 4}),
             "'boxes' must be [boxes, 4] and 'box_ind' [boxes], but they are ", boxes, " and ", owners);
  return boxes.dim(0).Or(owners.dim(0));
}

// The shape of the crops, if they belong to these images.
absl::StatusOr<Shape> CheckCrops(const Shape& images, Dim boxes, const Shape& crops) {
  HR_REQUIRE(images[1] != 0 && images[2] != 0 && crops[1] != 0 && crops[2] != 0,
             "the images and the crops must have a positive height and width, but are ", images, " and ", crops);
  const std::optional<Shape> merged = Merge(crops, {boxes, Dim(), Dim(), images[3]});
  HR_REQUIRE(merged, "gradients of shape ", crops, " do not belong to ", boxes, " boxes in images of shape ", images);
  return *merged;
}

absl::StatusOr<Shape> CropsShape(ShapeContext& c) {
  HR_ASSIGN_OR_RETURN(const Shape images, c.WithRank(0, 4));
  HR_ASSIGN_OR_RETURN(const Dim boxes, CountBoxes(c, 1));
  HR_ASSIGN_OR_RETURN(const Shape size, SpelledSizes(c, 3, 2));
  return CheckCrops(images, boxes, {Dim(), size[0], size[1], Dim()});
}

// The two pixels along an axis that a sample lies between.
struct Sample {
  bool inside = false;
  int64_t low = 0, high = 0;
  float weight = 0;  // of the high one
};

// The samples of one box along one axis.
class Grid {
 public:
  Grid(const float* box, int axis, const Shape& images, const Shape& crops, bool nearest)
      : last_(images[axis + 1] - 1), nearest_(nearest) {
    const float from = box[axis], to = box[axis + 2], last = static_cast<float>(last_);
    const int64_t steps = crops[axis + 1] - 1;
    start_ = steps > 0 ? from * last : static_cast<float>(0.5 * (from + to) * last);
    step_ = steps > 0 ? (to - from) * last / static_cast<float>(steps) : 0;
  }

  Sample operator[](int64_t i) const {
    const float place = start_ + static_cast<float>(i) * step_;
    if (!(place >= 0 && place <= static_cast<float>(last_))) return {};
    const auto pixel = [&](float rounded) { return std::min(static_cast<int64_t>(rounded), last_); };
    if (nearest_) return {true, pixel(std::round(place)), pixel(std::round(place)), 0};
    return {true, pixel(std::floor(place)), pixel(std::ceil(place)), place - std::floor(place)};
  }

 private:
  int64_t last_;
  bool nearest_;
  float start_, step_;
};

// The boxes are input 1 of both kernels, and their images' numbers are input 2.
struct Cropping {
  absl::Status Check(const RunContext& run) const {
    for (int64_t i = 0; i < crops[0]; ++i) {
      const int32_t owner = run.input<int32_t>(2)[i];
      if (owner < 0 || owner >= images[0]) {
        return absl::OutOfRangeError(absl::StrCat("box_ind[", i, "] = ", owner, " is not in [0, ", images[0], ")"));
      }
      const float* box = run.input<float>(1) + 4 * i;
      HR_REQUIRE(std::all_of(box, box + 4, [](float x) { return std::isfinite(x); }), "box ", i, " is not finite");
    }
    return absl::OkStatus();
  }

  // For each pixel in this row of all the crops, calls `outside(offset)` or `inside(offset, corners, down, across)`.
  // The corners are the offsets of its top left, top right, bottom left and bottom right pixels in the images.
  template <class Outside, class Inside>
  void VisitRow(const RunContext& run, int64_t row, Outside outside, Inside inside) const {
    const int64_t box = row / crops[1], width = crops[2], channels = images[3], line = images[2] * channels;
    const float* edges = run.input<float>(1) + 4 * box;
    const Sample y = Grid(edges, 0, images, crops, nearest)[row % crops[1]];
    const Grid columns(edges, 1, images, crops, nearest);
    const int64_t first = run.input<int32_t>(2)[box] * images[1];
    const int64_t top = (first + y.low) * line, bottom = (first + y.high) * line;
    for (int64_t i = 0; i < width; ++i) {
      const Sample x = columns[i];
      const int64_t offset = (row * width + i) * channels, left = x.low * channels, right = x.high * channels;
      if (y.inside && x.inside) {
        inside(offset, std::array{top + left, top + right, bottom + left, bottom + right}, y.weight, x.weight);
      } else {
        outside(offset);
      }
    }
  }

  Shape images, crops;
  bool nearest;
};

bool IsNearest(const Node& node) { return node.attr<std::string>("method") == "nearest"; }

absl::StatusOr<Kernel> PrepareCrops(PrepareContext& c) {
  const Cropping cropping = {c.input(0), c.output(), IsNearest(c.node())};
  return [cropping, fill = c.attr<float>("extrapolation_value")](RunContext& run) -> absl::Status {
    HR_RETURN_IF_ERROR(cropping.Check(run));
    const Shape& crops = cropping.crops;
    const int64_t channels = crops[3];
    const float* in = run.input<float>(0);
    float* out = run.output<float>();
    const auto outside = [&](int64_t offset) { std::fill_n(out + offset, channels, fill); };
    const auto inside = [&](int64_t offset, const std::array<int64_t, 4>& at, float down, float across) {
      if (cropping.nearest) return static_cast<void>(std::copy_n(in + at[0], channels, out + offset));
      for (int64_t i = 0; i < channels; ++i) {
        const float top = in[at[0] + i] + (in[at[1] + i] - in[at[0] + i]) * across;
        const float bottom = in[at[2] + i] + (in[at[3] + i] - in[at[2] + i]) * across;
        out[offset + i] = top + (bottom - top) * down;
      }
    };
    run.ParallelFor(crops[0] * crops[1], crops[2] * (20 + 2 * channels), [&](int64_t begin, int64_t end, int) {
      for (int64_t row = begin; row < end; ++row) cropping.VisitRow(run, row, outside, inside);
    });
    return absl::OkStatus();
  };
}

// Boxes overlap, so the work is shared out by channels, and each sum keeps its order.
absl::StatusOr<Kernel> PrepareImageGradient(PrepareContext& c) {
  return [cropping = Cropping{c.output(), c.input(0), IsNearest(c.node())}](RunContext& run) -> absl::Status {
    HR_RETURN_IF_ERROR(cropping.Check(run));
    constexpr int64_t kChannelsPerTask = 64;
    const int64_t rows = cropping.crops[0] * cropping.crops[1], channels = cropping.crops[3];
    const float* grads = run.input<float>(0);
    float* out = run.output<float>();
    std::fill_n(out, cropping.images.num_elements(), 0);
    const int64_t tasks = (channels - 1) / kChannelsPerTask + 1, cost = rows * cropping.crops[2] * kChannelsPerTask;
    run.ParallelFor(tasks, cost, [&](int64_t first, int64_t last, int worker) {
      const int64_t begin = first * kChannelsPerTask, end = std::min(channels, last * kChannelsPerTask);
      const auto inside = [&](int64_t offset, const std::array<int64_t, 4>& at, float down, float across) {
        for (int corner = 0; corner < (cropping.nearest ? 1 : 4); ++corner) {
          const float weight = (corner < 2 ? 1 - down : down) * (corner % 2 == 0 ? 1 - across : across);
          for (int64_t i = begin; i < end; ++i) out[at[corner] + i] += weight * grads[offset + i];
        }
      };
      for (int64_t row = 0; row < rows && !(row % 64 == 63 && worker == 0 && run.Stopped()); ++row) {
        cropping.VisitRow(run, row, [](int64_t) {}, inside);
      }
    });
    return absl::OkStatus();
  };
}

// One axis of the samples of all boxes, as graph arithmetic that broadcasts to [boxes, height, width].
struct Samples {
  Samples(Value boxes, int axis, Value images, Value crops) {
    const Value last = Cast(At(ShapeOf(images), axis + 1) - 1, kFloat), count = At(ShapeOf(crops), axis + 1);
    const Value steps = Cast(count - 1, kFloat), divisor = Maximum(steps, 1);
    const Value index = Reshape(Cast(Iota(count), kFloat), axis == 0 ? Ints{-1, 1} : Ints{-1});
    const auto edge = [&](int i) { return Reshape(Gather(boxes, i, 1), {-1, 1, 1}); };
    const Value from = edge(axis), to = edge(axis + 2);
    const Value place = Select(steps > 0, from * last + index * ((to - from) * last / divisor), (from + to) * last / 2);
    inside = Both(place >= 0, place <= last);
    const Value safe = Select(inside, place, 0);
    ends = {Cast(Build("Floor", {safe}), kInt32), Cast(Build("Ceil", {safe}), kInt32)};
    weight = ExpandDims(safe - Cast(ends[0], kFloat), -1);
    by_far_edge = Select(steps > 0, index / divisor, 0.5) * last;
    by_near_edge = last - by_far_edge;
  }

  Value inside;
  std::array<Value, 2> ends;        // the pixels before and after
  Value weight;                     // of the second, with an axis for the channels
  Value by_near_edge, by_far_edge;  // the derivatives of the place
};

Values BoxGradient(Rewrite& r) {
  const Value images = Cast(r.input(1), kFloat), boxes = Reshape(r.input(2), {-1, 4});
  const Value size = Between(ShapeOf(r.input(0)), 1, 3);
  const Value grads = ShapedLike(r.input(0), Build("CropAndResize", {images, r.input(2), r.input(3), size}));
  const Samples y(boxes, 0, images, grads), x(boxes, 1, images, grads);
  const Value grid = Between(ShapeOf(grads), 0, 3), owners = BroadcastTo(Reshape(r.input(3), {-1, 1, 1}), grid);
  const auto corner = [&](int row, int column) {
    const Value places = Stack({owners, BroadcastTo(y.ends[row], grid), BroadcastTo(x.ends[column], grid)}, -1);
    return Build("GatherNd", {images, places});
  };
  const Value top_left = corner(0, 0), top_right = corner(0, 1), bottom_left = corner(1, 0),
              bottom_right = corner(1, 1);
  const auto slope = [&](Value first, Value second, Value weight) {
    return Select(Both(y.inside, x.inside), Sum(grads * (first + (second - first) * weight), -1), 0);
  };
  const Value down = slope(bottom_left - top_left, bottom_right - top_right, x.weight);
  const Value across = slope(top_right - top_left, bottom_right - bottom_left, y.weight);
  const auto total = [](Value terms) { return Sum(terms, {1, 2}); };
  return {Stack({total(down * y.by_near_edge), total(across * x.by_near_edge), total(down * y.by_far_edge),
                 total(across * x.by_far_edge)},
                1)};
}

// As in TensorFlow, the boxes get the gradient of bilinear sampling with either method.
Value ToBoxes(const GradContext& g, Value grads, Value images) {
  return g.needs(1) ? Build("CropAndResizeGradBoxes", {grads, images, g.input(1), g.input(2)}) : Value();
}

constexpr DTypeSet kImageTypes = kSignedIntegers | DTypeSet{kUint8, kUint16, kHalf, kFloat, kDouble};

const RegisteredOp kCropAndResize =
    Op("CropAndResize", "image: T, boxes: float32, box_ind: int32, crop_size: int32 -> crops: float32")
        .Type("T", kImageTypes)
        .Choice("method", {"bilinear", "nearest"})
        .Optional("extrapolation_value", 0.0f)
        .DecidedBy({"crop_size"})
        .ShapeRule(CropsShape)
        .LowerIf([](const Node& node) { return node.inputs()[0].dtype() != kFloat; },
                 [](Rewrite& r) {
                   return BuildAll("CropAndResize", {Cast(r.input(0), kFloat), r.input(1), r.input(2), r.input(3)},
                                   AttrsNamed(r.node(), {"method", "extrapolation_value"}));
                 })
        .Cpu(PrepareCrops)
        .Gradient([](const GradContext& g) {
          Grads grads = {{}, ToBoxes(g, g.dy(), g.input(0))};
          if (!g.needs(0)) return grads;
          grads[0] = Build("CropAndResizeGradImage", {g.dy(), g.input(1), g.input(2), ShapeOf(g.input(0))},
                           AttrsNamed(g.node(), {"method", "T"}));
          return grads;
        });

const RegisteredOp kCropAndResizeGradImage =
    Op("CropAndResizeGradImage", "grads: float32, boxes: float32, box_ind: int32, image_size: int32 -> output: T")
        .Type("T", {kHalf, kFloat, kDouble})
        .Choice("method", {"bilinear", "nearest"})
        .DecidedBy({"image_size"})
        .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
          HR_ASSIGN_OR_RETURN(const Shape crops, c.WithRank(0, 4));
          HR_ASSIGN_OR_RETURN(const Dim boxes, CountBoxes(c, 1));
          HR_ASSIGN_OR_RETURN(Shape images, SpelledSizes(c, 3, 4));
          HR_RETURN_IF_ERROR(CheckCrops(images, boxes, crops).status());
          return images;
        })
        .LowerIf([](const Node& node) { return node.output().dtype() != kFloat; },
                 [](Rewrite& r) {
                   const Attrs attrs = {{"T", kFloat}, {"method", r.attr<std::string>("method")}};
                   return Values{Cast(Build("CropAndResizeGradImage", r.node().inputs(), attrs), r.attr<DType>("T"))};
                 })
        .Cpu(PrepareImageGradient)
        .Gradient([](const GradContext& g) {
          const Value size = Between(ShapeOf(g.input(0)), 1, 3);
          return Grads{Build("CropAndResize", {g.dy(), g.input(1), g.input(2), size}, AttrsNamed(g.node(), {"method"})),
                       ToBoxes(g, g.input(0), g.dy())};
        });

const RegisteredOp kCropAndResizeGradBoxes =
    Op("CropAndResizeGradBoxes", "grads: float32, image: T, boxes: float32, box_ind: int32 -> output: float32")
        .Type("T", kImageTypes)
        .Choice("method", {"bilinear"})
        .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
          HR_ASSIGN_OR_RETURN(const Shape grads, c.WithRank(0, 4));
          HR_ASSIGN_OR_RETURN(const Shape images, c.WithRank(1, 4));
          HR_ASSIGN_OR_RETURN(const Dim boxes, CountBoxes(c, 2));
          HR_ASSIGN_OR_RETURN(const Shape crops, CheckCrops(images, boxes, grads));
          return Shape({crops[0], 4});
        })
        .Lower(BoxGradient);

}  // namespace
}  // namespace hr::ops
