// Non-max suppression: boxes are picked by falling score, and each one picked suppresses those that overlap it.
#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <queue>
#include <vector>

#include "ops/composite.h"
#include "ops/media.h"

namespace hr::ops {
namespace {

// Two opposite corners, in any order.
struct Box {
  explicit Box(const float* corners)
      : top(std::min(corners[0], corners[2])),
        left(std::min(corners[1], corners[3])),
        bottom(std::max(corners[0], corners[2])),
        right(std::max(corners[1], corners[3])) {}

  float Area() const { return (bottom - top) * (right - left); }

  float top, left, bottom, right;
};

float IntersectionOverUnion(const Box& a, const Box& b) {
  if (a.Area() <= 0 || b.Area() <= 0) return 0;
  const float shared = std::max(std::min(a.bottom, b.bottom) - std::max(a.top, b.top), 0.0f) *
                       std::max(std::min(a.right, b.right) - std::max(a.left, b.left), 0.0f);
  return shared / (a.Area() + b.Area() - shared);
}

struct Limits {
  int64_t count = 0;
  float overlap = 0;
  float score = std::numeric_limits<float>::lowest();  // which a box must exceed
  float sigma = 0;  // if positive, an overlap lowers a box's score in place of dropping it
};

struct Candidate {
  // Of equal scores, the first box is the best.
  bool operator<(const Candidate& other) const { return score == other.score ? box > other.box : score < other.score; }

  float score;
  int32_t box;
  int32_t compared = 0;  // with so many of the picked ones
};

// Box i has the score `scores[i * stride]`. `stop` is null on a thread that may not ask it.
template <class Overlap>
std::vector<Candidate> Pick(const float* scores, int64_t stride, int64_t boxes, const Limits& limits, RunContext* stop,
                            Overlap overlap) {
  std::vector<Candidate> eligible, picked;
  for (int32_t i = 0; i < boxes; ++i) {
    if (scores[i * stride] > limits.score) eligible.push_back({scores[i * stride], i});
  }
  std::priority_queue<Candidate> queue({}, std::move(eligible));
  const bool soft = limits.sigma > 0;
  const float decay = soft ? -0.5f / limits.sigma : 0;
  for (int64_t turn = 1; !queue.empty() && std::ssize(picked) < limits.count; ++turn) {
    if (turn % 64 == 0 && stop != nullptr && stop->Stopped()) break;
    Candidate best = queue.top();
    queue.pop();
    const float before = best.score;
    bool dropped = false;
    // The latest picks have the nearest scores, and are the likeliest to overlap.
    for (int64_t i = std::ssize(picked) - 1; i >= best.compared && !dropped; --i) {
      const float shared = overlap(best.box, picked[i].box);
      if (soft) best.score *= std::exp(decay * shared * shared);
      dropped = soft ? !(best.score > limits.score) : shared > limits.overlap;
    }
    if (dropped) continue;
    best.compared = static_cast<int32_t>(picked.size());
    best.score == before ? picked.push_back(best) : queue.push(best);
  }
  return picked;
}

absl::Status CheckIouThreshold(float threshold) {
  HR_REQUIRE(threshold >= 0 && threshold <= 1, "'iou_threshold' must be from 0 to 1, but is ", threshold);
  return absl::OkStatus();
}

bool TakesOverlaps(const NodeContext& c) { return InputArg(c.node(), 0).name == "overlaps"; }

// The outputs are the indices, perhaps their scores, and perhaps their number.
absl::Status SuppressionShapes(ShapeContext& c) {
  HR_ASSIGN_OR_RETURN(const Shape boxes, c.WithRank(0, 2));
  HR_ASSIGN_OR_RETURN(const Shape scores, c.WithRank(1, 1));
  const Dim count = scores.dim(0).Or(boxes.dim(0));
  const Shape wanted = {count, TakesOverlaps(c) ? count : 4};
  HR_REQUIRE(boxes.CouldBe(wanted), "'", InputArg(c.node(), 0).name, "' must have shape ", wanted,
             " for scores of shape ", scores, ", but has shape ", boxes);
  HR_REQUIRE(count.size() <= std::numeric_limits<int32_t>::max(), "there are too many boxes");
  HR_RETURN_IF_ERROR(RequireScalars(c, 2));
  HR_ASSIGN_OR_RETURN(const std::optional<int64_t> most, ScalarInput(c, 2));
  HR_REQUIRE(most.value_or(0) >= 0, "'max_output_size' must not be negative, but is ", most.value_or(0));
  const bool padded = c.num_outputs() > 1 && c.attr<bool>("pad_to_max_output_size");
  for (int i = 0; i < c.num_outputs(); ++i) c.set_output(i, {padded ? most.value_or(-1) : -1});
  if (c.num_outputs() > 1) c.set_output(c.num_outputs() - 1, {});
  return absl::OkStatus();
}

// Each version has one more of the limits as an input.
absl::StatusOr<Kernel> PrepareSuppression(PrepareContext& c) {
  const int64_t boxes = c.input(1)[0], most = KnownInts(c, 2)[0], padded = c.output()[0];
  const int inputs = c.num_inputs(), outputs = c.num_outputs();
  const bool given = TakesOverlaps(c);
  const FlexibleOutput indices(c, 0), scores(c, std::min(1, outputs - 1));
  return [=](RunContext& run) -> absl::Status {
    Limits limits = {.count = most, .overlap = *run.input<float>(3)};
    if (inputs > 4) limits.score = *run.input<float>(4);
    if (inputs > 5) limits.sigma = *run.input<float>(5);
    if (!given) HR_RETURN_IF_ERROR(CheckIouThreshold(limits.overlap));
    HR_REQUIRE(limits.sigma >= 0, "'soft_nms_sigma' must not be negative, but is ", limits.sigma);

    const float* data = run.input<float>(0);
    std::vector<Candidate> picked = Pick(run.input<float>(1), 1, boxes, limits, &run, [&](int64_t i, int64_t j) {
      return given ? data[i * boxes + j] : IntersectionOverUnion(Box(data + 4 * i), Box(data + 4 * j));
    });
    const int64_t length = std::max(padded, std::ssize(picked));
    HR_RETURN_IF_ERROR(indices.Allocate(run, {length}));
    std::fill_n(std::ranges::transform(picked, run.output<int32_t>(0), &Candidate::box).out, length - picked.size(), 0);
    if (outputs > 2) {
      HR_RETURN_IF_ERROR(scores.Allocate(run, {length}));
      std::fill_n(std::ranges::transform(picked, run.output<float>(1), &Candidate::score).out, length - picked.size(),
                  0);
    }
    if (outputs > 1) *run.output<int32_t>(outputs - 1) = static_cast<int32_t>(picked.size());
    return absl::OkStatus();
  };
}

Op Suppression(std::string_view name, std::string_view signature) {
  return Op(name, signature)
      .DecidedBy({"max_output_size"})
      .ShapesRule(SuppressionShapes)
      .Cpu(PrepareSuppression)
      .NoGradient();
}

// `rest` is the signature after the inputs that all versions have.
Op Version(int number, std::string_view rest) {
  return Suppression(absl::StrCat("NonMaxSuppressionV", number),
                     absl::StrCat("boxes: T, scores: T, max_output_size: int32, ", rest))
      .Type("T", {kHalf, kFloat}, kFloat)
      .HalvesInFloat();
}

void HasThresholdType(Op& op) { op.Type("T_threshold", {kHalf, kFloat}, kFloat); }

const RegisteredOp kNonMaxSuppression =
    Suppression("NonMaxSuppression",
                "boxes: float32, scores: float32, max_output_size: int32 -> selected_indices: int32")
        .Optional("iou_threshold", 0.5f)
        .Lower([](Rewrite& r) {
          return BuildAll("NonMaxSuppressionV2", {r.node().inputs(), {Tensor::Scalar(r.attr<float>("iou_threshold"))}});
        });
const RegisteredOp kNonMaxSuppressionV2 =
    Version(2, "iou_threshold: T_threshold -> selected_indices: int32").With(HasThresholdType);
const RegisteredOp kNonMaxSuppressionV3 =
    Version(3, "iou_threshold: T_threshold, score_threshold: T_threshold -> selected_indices: int32")
        .With(HasThresholdType);
const RegisteredOp kNonMaxSuppressionV4 =
    Version(4,
            "iou_threshold: T_threshold, score_threshold: T_threshold -> selected_indices: int32, valid_outputs: int32")
        .With(HasThresholdType)
        .Optional("pad_to_max_output_size", false);
const RegisteredOp kNonMaxSuppressionV5 = Version(5,
                                                  "iou_threshold: T, score_threshold: T, soft_nms_sigma: T -> "
                                                  "selected_indices: int32, selected_scores: T, valid_outputs: int32")
                                              .Optional("pad_to_max_output_size", false);
const RegisteredOp kNonMaxSuppressionWithOverlaps =
    Suppression("NonMaxSuppressionWithOverlaps",
                "overlaps: float32, scores: float32, max_output_size: int32, overlap_threshold: float32, "
                "score_threshold: float32 -> selected_indices: int32");

absl::Status CombinedShapes(ShapeContext& c) {
  HR_ASSIGN_OR_RETURN(const Shape boxes, c.WithRank(0, 4));
  HR_ASSIGN_OR_RETURN(const Shape scores, c.WithRank(1, 3));
  const Dim batch = boxes.dim(0).Or(scores.dim(0)), classes = scores.dim(2);
  HR_REQUIRE(boxes.CouldBe({scores[0], scores[1], boxes.dim(2).CouldBe(1) ? Dim() : classes, 4}) &&
                 boxes[1] <= std::numeric_limits<int32_t>::max(),
             "'boxes' must be [batch, boxes, 1 or classes, 4] and 'scores' [batch, boxes, classes], but they are ",
             boxes, " and ", scores);
  HR_RETURN_IF_ERROR(RequireScalars(c, 2));
  HR_ASSIGN_OR_RETURN(const std::optional<int64_t> per_class, ScalarInput(c, 2));
  HR_ASSIGN_OR_RETURN(const std::optional<int64_t> total, ScalarInput(c, 3));
  HR_REQUIRE(per_class.value_or(1) > 0 && total.value_or(1) > 0,
             "'max_output_size_per_class' and 'max_total_size' must be positive");
  Dim length = total.value_or(-1);
  if (c.attr<bool>("pad_per_class")) length = std::min(length.size(), (classes * per_class.value_or(-1)).size());
  c.set_output(0, {batch, length, 4});
  c.set_output(1, {batch, length});
  c.set_output(2, {batch, length});
  c.set_output(3, {batch});
  return absl::OkStatus();
}

struct Detection {
  float score;
  int64_t label;
  const float* corners;
};

// Writes the best detections of one image, which has room for `length`.
void WriteDetections(RunContext& run, int64_t image, int64_t length, bool clip, std::vector<Detection>& detections) {
  std::ranges::stable_sort(detections, std::greater(), &Detection::score);
  const int64_t count = std::min(length, std::ssize(detections));
  for (int64_t i = 0, place = image * length; i < length; ++i, ++place) {
    for (int k = 0; k < 4; ++k) {
      const float corner = i < count ? detections[i].corners[k] : 0;
      run.output<float>(0)[4 * place + k] = clip ? std::clamp(corner, 0.0f, 1.0f) : corner;
    }
    run.output<float>(1)[place] = i < count ? detections[i].score : 0;
    run.output<float>(2)[place] = i < count ? static_cast<float>(detections[i].label) : 0;
  }
  run.output<int32_t>(3)[image] = static_cast<int32_t>(count);
}

absl::StatusOr<Kernel> PrepareCombined(PrepareContext& c) {
  const int64_t batch = c.input(0)[0], boxes = c.input(0)[1], kinds = c.input(0)[2];
  const int64_t classes = boxes == 0 ? 0 : c.input(1)[2], length = c.output()[1];
  const int64_t most = std::min(KnownInts(c, 2)[0], length);
  return [=, clip = c.attr<bool>("clip_boxes")](RunContext& run) -> absl::Status {
    const Limits limits = {.count = most, .overlap = *run.input<float>(4), .score = *run.input<float>(5)};
    HR_RETURN_IF_ERROR(CheckIouThreshold(limits.overlap));
    const auto corners = [&](int64_t image, int64_t label, int64_t box) {
      return run.input<float>(0) + 4 * ((image * boxes + box) * kinds + (kinds == 1 ? 0 : label));
    };
    std::vector<std::vector<Candidate>> picked(batch * classes);
    run.ParallelFor(batch * classes, 20 * boxes, [&](int64_t begin, int64_t end, int worker) {
      for (int64_t i = begin; i < end; ++i) {
        const int64_t image = i / classes, label = i % classes;
        picked[i] = Pick(run.input<float>(1) + image * boxes * classes + label, classes, boxes, limits,
                         worker == 0 ? &run : nullptr, [&](int64_t a, int64_t b) {
                           return IntersectionOverUnion(Box(corners(image, label, a)), Box(corners(image, label, b)));
                         });
      }
    });
    for (int64_t image = 0; image < batch; ++image) {
      std::vector<Detection> detections;
      for (int64_t label = 0; label < classes; ++label) {
        for (const Candidate& one : picked[image * classes + label]) {
          detections.push_back({one.score, label, corners(image, label, one.box)});
        }
      }
      WriteDetections(run, image, length, clip, detections);
    }
    return absl::OkStatus();
  };
}

const RegisteredOp kCombinedNonMaxSuppression =
    Op("CombinedNonMaxSuppression",
       "boxes: float32, scores: float32, max_output_size_per_class: int32, max_total_size: int32, "
       "iou_threshold: float32, score_threshold: float32 -> "
       "nmsed_boxes: float32, nmsed_scores: float32, nmsed_classes: float32, valid_detections: int32")
        .Optional("pad_per_class", false)
        .Optional("clip_boxes", true)
        .DecidedBy({"max_output_size_per_class", "max_total_size"})
        .ShapesRule(CombinedShapes)
        .Cpu(PrepareCombined)
        .NoGradient();

}  // namespace
}  // namespace hr::ops
