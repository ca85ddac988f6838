// Summaries: tagged values for TensorBoard. Each function gives a serialised Summary. A tag must be UTF-8.
#pragma once

#include <string>
#include <string_view>

#include "absl/types/span.h"
#include "core/tensor.h"

namespace hr {

// There is a tag for each value.
absl::StatusOr<std::string> ScalarSummary(absl::Span<const std::string> tags, absl::Span<const float> values);

// Counts the values in TensorFlow's buckets, each a tenth wider than the last. A NaN or an infinity is an error.
absl::StatusOr<std::string> HistogramSummary(const std::string& tag, absl::Span<const double> values);

// `image` is as EncodePng takes it.
absl::StatusOr<std::string> ImageSummary(const std::string& tag, const Tensor& image);

// `metadata` is a serialised SummaryMetadata.
absl::StatusOr<std::string> TensorSummary(const std::string& tag, const Tensor& tensor, std::string_view metadata);

// All the values of these summaries, no two of which may have the same tag.
absl::StatusOr<std::string> MergeSummaries(absl::Span<const std::string_view> summaries);

}  // namespace hr
