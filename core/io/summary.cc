#include "core/io/summary.h"

#include <utf8_validity.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/escaping.h"
#include "core/io/png.h"
#include "headrace/proto/event.pb.h"

namespace hr {
namespace {

using headrace::Summary;

constexpr double kLargest = std::numeric_limits<double>::max();

absl::StatusOr<Summary::Value*> AddValue(Summary& summary, const std::string& tag) {
  HR_REQUIRE(utf8_range::IsStructurallyValid(tag), "the tag '", absl::CHexEscape(tag), "' is not UTF-8");
  Summary::Value* value = summary.add_value();
  value->set_tag(tag);
  return value;
}

absl::StatusOr<std::string> Serialize(const Summary& summary) {
  HR_REQUIRE(summary.ByteSizeLong() <= std::numeric_limits<int>::max(), "a summary cannot be larger than 2 GiB");
  return summary.SerializeAsString();
}

std::vector<double> BucketLimits() {
  std::vector<double> positive = {1e-12};
  while (positive.back() * 1.1 < 1e20) positive.push_back(positive.back() * 1.1);
  positive.push_back(kLargest);
  std::vector<double> limits(positive.rbegin(), positive.rend());
  for (double& limit : limits) limit = -limit;
  limits.push_back(0);
  limits.insert(limits.end(), positive.begin(), positive.end());
  return limits;
}

}  // namespace

absl::StatusOr<std::string> ScalarSummary(absl::Span<const std::string> tags, absl::Span<const float> values) {
  HR_CHECK(tags.size() == values.size());
  Summary summary;
  for (size_t i = 0; i < tags.size(); ++i) {
    HR_ASSIGN_OR_RETURN(Summary::Value* const value, AddValue(summary, tags[i]));
    value->set_simple_value(values[i]);
  }
  return Serialize(summary);
}

absl::StatusOr<std::string> HistogramSummary(const std::string& tag, absl::Span<const double> values) {
  static const std::vector<double>& limits = *new std::vector<double>(BucketLimits());
  Summary summary;
  HR_ASSIGN_OR_RETURN(Summary::Value* const tagged, AddValue(summary, tag));

  std::vector<int64_t> counts(limits.size());
  double least = kLargest, most = -kLargest, sum = 0, sum_squares = 0;
  for (const double value : values) {
    HR_REQUIRE(std::isfinite(value), std::isnan(value) ? "Nan" : "Infinity", " in summary histogram for: ", tag);
    ++counts[std::upper_bound(limits.begin(), limits.end() - 1, value) - limits.begin()];
    least = std::min(least, value);
    most = std::max(most, value);
    sum += value;
    sum_squares += value * value;
  }

  headrace::HistogramProto& histogram = *tagged->mutable_histo();
  histogram.set_min(least);
  histogram.set_max(most);
  histogram.set_num(static_cast<double>(values.size()));
  histogram.set_sum(sum);
  histogram.set_sum_squares(sum_squares);
  for (size_t i = 0; i < counts.size(); ++i) {
    if (counts[i] == 0 && i + 1 < counts.size() && counts[i + 1] == 0) continue;  // empty neighbours become one
    histogram.add_bucket_limit(limits[i]);
    histogram.add_bucket(static_cast<double>(counts[i]));
  }
  return Serialize(summary);
}

absl::StatusOr<std::string> ImageSummary(const std::string& tag, const Tensor& image) {
  Summary summary;
  HR_ASSIGN_OR_RETURN(Summary::Value* const value, AddValue(summary, tag));
  Summary::Image& proto = *value->mutable_image();
  HR_ASSIGN_OR_RETURN(*proto.mutable_encoded_image_string(), EncodePng(image));
  proto.set_height(static_cast<int>(image.shape()[0]));
  proto.set_width(static_cast<int>(image.shape()[1]));
  proto.set_colorspace(static_cast<int>(image.shape()[2]));
  return Serialize(summary);
}

absl::StatusOr<std::string> TensorSummary(const std::string& tag, const Tensor& tensor, std::string_view metadata) {
  Summary summary;
  HR_ASSIGN_OR_RETURN(Summary::Value* const value, AddValue(summary, tag));
  HR_REQUIRE(value->mutable_metadata()->ParseFromString(metadata), "the metadata is not a serialised SummaryMetadata");
  headrace::TensorProto& proto = *value->mutable_tensor();
  proto.set_dtype(static_cast<headrace::DataType>(tensor.dtype()));
  headrace::TensorShapeProto& shape = *proto.mutable_tensor_shape();
  for (const int64_t size : tensor.shape().sizes()) shape.add_dim()->set_size(size);
  if (tensor.dtype() == kString) {
    for (const std::string& text : tensor.values<std::string>()) proto.add_string_val(text);
  } else if (tensor.num_bytes() > 0) {
    proto.set_tensor_content(std::string_view(static_cast<const char*>(tensor.raw()), tensor.num_bytes()));
  }
  return Serialize(summary);
}

absl::StatusOr<std::string> MergeSummaries(absl::Span<const std::string_view> summaries) {
  Summary merged;
  for (size_t i = 0; i < summaries.size(); ++i) {
    HR_REQUIRE(merged.MergeFromString(summaries[i]), "item ", i, " is not a serialised Summary");
  }
  absl::flat_hash_set<std::string_view> tags;
  for (const Summary::Value& value : merged.value()) {
    HR_REQUIRE(value.tag().empty() || tags.insert(value.tag()).second, "Duplicate tag ", value.tag(),
               " found in summary inputs");
  }
  return Serialize(merged);
}

}  // namespace hr
