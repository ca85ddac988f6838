// The ops that describe tensors for TensorBoard. Each gives a serialised Summary.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/io/summary.h"
#include "ops/common.h"

namespace hr::ops {
namespace {

using Inputs = std::vector<Tensor>;

// `check` validates the shapes, and `summarise` gets the node and its inputs.
Op Summarising(std::string_view name, std::string_view inputs, absl::Status (*check)(const ShapeContext&),
               absl::StatusOr<std::string> (*summarise)(const Node&, const Inputs&)) {
  return Op(name, absl::StrCat(inputs, " -> summary: string"))
      .ShapeRule([check](ShapeContext& c) -> absl::StatusOr<Shape> {
        HR_RETURN_IF_ERROR(check(c));
        return Shape();
      })
      .Cpu([summarise](PrepareContext& c) -> absl::StatusOr<Kernel> {
        std::vector<std::pair<DType, Shape>> forms(c.num_inputs());
        for (int i = 0; i < c.num_inputs(); ++i) forms[i] = {c.input_type(i), c.input(i)};
        return [summarise, forms, &node = c.node()](RunContext& run) {
          Inputs tensors(forms.size());
          for (int i = 0; i < forms.size(); ++i)
            tensors[i] = Tensor::Borrow(forms[i].first, forms[i].second, run.input(i));
          HR_ASSIGN_OR_RETURN(*run.output<std::string>(), summarise(node, tensors));
          return absl::OkStatus();
        };
      });
}

const std::string& Text(const Tensor& scalar) { return *scalar.data<std::string>(); }

const RegisteredOp kScalarSummary =
    Summarising(
        "ScalarSummary", "tags: string, values: T",
        [](const ShapeContext& c) {
          HR_REQUIRE(c.input(0).CouldBe(c.input(1)), "tags and values must have the same shape, but have ", c.input(0),
                     " and ", c.input(1));
          return absl::OkStatus();
        },
        [](const Node&, const Inputs& inputs) -> absl::StatusOr<std::string> {
          HR_ASSIGN_OR_RETURN(const Tensor values, Convert(inputs[1], kFloat));
          return ScalarSummary(inputs[0].values<std::string>(), values.values<float>());
        })
        .Type("T", kReals);

const RegisteredOp kHistogramSummary =
    Summarising(
        "HistogramSummary", "tag: string, values: T", [](const ShapeContext& c) { return c.RequireRank(0, 0); },
        [](const Node&, const Inputs& inputs) -> absl::StatusOr<std::string> {
          HR_ASSIGN_OR_RETURN(const Tensor values, Convert(inputs[1], kDouble));
          return HistogramSummary(Text(inputs[0]), values.values<double>());
        })
        .Type("T", kReals, kFloat);

absl::Status CheckImages(const ShapeContext& c) {
  HR_RETURN_IF_ERROR(c.RequireRank(0, 0));
  HR_ASSIGN_OR_RETURN(const Shape shape, c.WithRank(1, 4));
  const Dim channels = shape.dim(3);
  HR_REQUIRE(channels.CouldBe(1) || channels.CouldBe(3) || channels.CouldBe(4),
             "images must have 1, 3 or 4 channels, but have shape ", shape);
  HR_REQUIRE(shape[1] != 0 && shape[2] != 0, "images must have pixels, but have shape ", shape);
  HR_REQUIRE(c.attr<int64_t>("max_images") >= 1, "max_images must be at least 1");
  const auto& bad_color = c.attr<Tensor>("bad_color");
  HR_REQUIRE(bad_color.dtype() == kUint8 && bad_color.shape().rank() == 1 && bad_color.shape()[0] >= channels.size(),
             "bad_color must be a uint8 vector with a value for each channel");
  return absl::OkStatus();
}

// Stretches an image until it just fits into bytes. Zero stays 0, or becomes 128 if any value is negative.
// A pixel that is not finite becomes `bad_color`.
absl::StatusOr<Tensor> ToBytes(const Tensor& image, const uint8_t* bad_color) {
  if (image.dtype() == kUint8) return image;
  HR_ASSIGN_OR_RETURN(const Tensor floats, Convert(image, kFloat));
  HR_ASSIGN_OR_RETURN(Tensor bytes, Tensor::Allocate(kUint8, image.shape()));
  const absl::Span<const float> values = floats.values<float>();
  const int64_t channels = image.shape()[2];
  const auto is_finite = [&](int64_t pixel) {
    return std::ranges::all_of(values.subspan(pixel, channels), [](float value) { return std::isfinite(value); });
  };

  float least = 0, most = 0;
  for (int64_t pixel = 0; pixel < values.size(); pixel += channels) {
    if (!is_finite(pixel)) continue;
    least = std::min(least, std::ranges::min(values.subspan(pixel, channels)));
    most = std::max(most, std::ranges::max(values.subspan(pixel, channels)));
  }
  const float extent = std::max(-least, most), zero = least < 0 ? 128 : 0;
  const float scale = extent < 1e-6F ? 0 : (255 - zero) / extent;
  uint8_t* out = bytes.data<uint8_t>();
  for (int64_t pixel = 0; pixel < values.size(); pixel += channels) {
    const bool finite = is_finite(pixel);
    for (int64_t i = 0; i < channels; ++i) {
      out[pixel + i] = finite ? static_cast<uint8_t>(values[pixel + i] * scale + zero) : bad_color[i];
    }
  }
  return bytes;
}

absl::StatusOr<std::string> SummariseImages(const Node& node, const Inputs& inputs) {
  const int64_t most = node.attr<int64_t>("max_images");
  const Shape shape = inputs[1].shape().Sub(1);
  std::string summary;  // serialised summaries are merged by joining them
  for (int64_t i = 0; i < std::min(most, inputs[1].shape()[0]); ++i) {
    HR_ASSIGN_OR_RETURN(const Tensor image, ToBytes(inputs[1].View(shape, i * shape.num_elements()),
                                                    node.attr<Tensor>("bad_color").data<uint8_t>()));
    const std::string tag = Text(inputs[0]) + (most > 1 ? absl::StrCat("/image/", i) : "/image");
    HR_ASSIGN_OR_RETURN(const std::string one, ImageSummary(tag, image));
    summary += one;
  }
  return summary;
}

const RegisteredOp kImageSummary = Summarising("ImageSummary", "tag: string, tensor: T", CheckImages, SummariseImages)
                                       .Type("T", {kUint8, kHalf, kFloat, kDouble}, kFloat)
                                       .Optional("max_images", int64_t{3})
                                       .Optional("bad_color", Tensor::Of<uint8_t>({4}, {255, 0, 0, 255}));

const RegisteredOp kTensorSummary =
    Summarising(
        "TensorSummaryV2", "tag: string, tensor: T, serialized_summary_metadata: string",
        [](const ShapeContext& c) {
          HR_RETURN_IF_ERROR(c.RequireRank(0, 0));
          return c.RequireRank(2, 0);
        },
        [](const Node&, const Inputs& inputs) { return TensorSummary(Text(inputs[0]), inputs[1], Text(inputs[2])); })
        .Type("T", kAllTypes);

const RegisteredOp kMergeSummary = Summarising(
    "MergeSummary", "inputs: N * string", [](const ShapeContext&) { return absl::OkStatus(); },
    [](const Node&, const Inputs& inputs) {
      std::vector<std::string_view> summaries;
      for (const Tensor& input : inputs) {
        const absl::Span<const std::string> items = input.values<std::string>();
        summaries.insert(summaries.end(), items.begin(), items.end());
      }
      return MergeSummaries(summaries);
    });

}  // namespace
}  // namespace hr::ops
