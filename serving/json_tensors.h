// JSON values, and the tensors and features that they spell.
#pragma once

#include <boost/json/value.hpp>
#include <string>

#include "core/tensor.h"
#include "headrace/proto/example.pb.h"

namespace hr::serving {

using Json = boost::json::value;

// Takes NaN and Infinity, and ignores what follows the value.
absl::StatusOr<Json> ParseJson(std::string_view text);

// For an error: the start of its text.
std::string Describe(const Json& json);

// Whether it is {"b64": "..."}.
bool IsBase64(const Json& json);

// The nesting gives the shape. With `stacked`, the items are the tensor's rows; otherwise there is just one.
absl::StatusOr<Tensor> TensorOf(absl::Span<const Json* const> items, bool stacked, DType dtype);

// The kind of the values gives the type.
absl::Status ReadFeature(const Json& json, headrace::Feature& feature);

}  // namespace hr::serving
