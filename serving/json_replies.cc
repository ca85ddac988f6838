#include "serving/json_replies.h"

#include <array>
#include <charconv>
#include <cmath>

#include "absl/strings/escaping.h"
#include "core/dispatch.h"
#include "core/elements.h"
#include "core/io/json.h"
#include "google/protobuf/util/json_util.h"
#include "serving/text.h"

namespace hr::serving {
namespace {

template <class T>
void AppendNumber(T number, std::string& json) {
  if constexpr (std::is_same_v<T, bool>) {
    json += number ? "true" : "false";
  } else if constexpr (std::is_integral_v<T>) {
    absl::StrAppend(&json, +number);
  } else if (!std::isfinite(number)) {
    json += std::isnan(number) ? "NaN" : number > 0 ? "Infinity" : "-Infinity";
  } else {
    std::array<char, 32> text;
    char* end = std::to_chars(text.begin(), text.end(), number).ptr;
    // Most clients read a double and round again, for which the shortest digits of one float are not enough.
    if (double wide = 0; std::is_same_v<T, float> && (std::from_chars(text.begin(), end, wide), T(wide) != number))
      end = std::to_chars(text.begin(), text.end(), static_cast<double>(number)).ptr;
    const std::string_view digits(text.begin(), end);
    json += digits;
    if (digits.find_first_of(".e") == digits.npos) json += ".0";
  }
}

// JSON cannot hold bytes that are not text.
void AppendBytes(std::string_view bytes, bool as_base64, std::string& json) {
  if (!as_base64 && IsUtf8(bytes)) return AppendJsonString(bytes, json);
  absl::StrAppend(&json, R"({"b64": ")", absl::Base64Escape(bytes), "\"}");
}

// Writes a list, whose items `append` adds.
template <class Append>
void AppendList(int64_t count, std::string& json, const Append& append) {
  json += '[';
  for (int64_t i = 0; i < count; ++i) {
    if (i > 0) json += ", ";
    append(i);
  }
  json += ']';
}

// The part of a tensor of `shape` whose place among those of its axis is `index`.
template <class AppendElement>
void AppendPart(const Shape& shape, int axis, int64_t index, std::string& json, const AppendElement& append) {
  if (axis == shape.rank()) return append(index);
  AppendList(shape[axis], json, [&](int64_t i) { AppendPart(shape, axis + 1, index * shape[axis] + i, json, append); });
}

// All of it if `row` is negative.
void AppendTensor(const std::string& name, const Tensor& tensor, int64_t row, std::string& json) {
  const auto append = [&](const auto& element) {
    AppendPart(tensor.shape(), row < 0 ? 0 : 1, std::max<int64_t>(row, 0), json, element);
  };
  if (tensor.dtype() == kString)
    return append([&](int64_t i) { AppendBytes(tensor.data<std::string>()[i], name.ends_with("_bytes"), json); });
  Dispatch<Joined<RealTypes, internal::TypeList<bool>>>(tensor.dtype(), [&]<class T>() {
    append([&, elements = tensor.data<T>()](int64_t i) { AppendNumber(elements[i], json); });
  });
}

// A lone tensor may go without its name.
void AppendTensors(const NamedTensors& tensors, bool is_named, int64_t row, std::string& json) {
  if (!is_named) return AppendTensor(tensors.begin()->first, tensors.begin()->second, row, json);
  json += '{';
  for (const auto& [name, tensor] : tensors) {
    if (name != tensors.begin()->first) json += ", ";
    AppendJsonString(name, json);
    json += ": ";
    AppendTensor(name, tensor, row, json);
  }
  json += '}';
}

absl::StatusOr<NamedTensors> InTypesOfJson(NamedTensors tensors) {
  for (auto& [name, tensor] : tensors) {
    if (kHalves.contains(tensor.dtype())) {
      HR_ASSIGN_OR_RETURN(tensor, Convert(tensor, kFloat));
    }
    HR_REQUIRE((kReals | DTypeSet{kBool, kString}).contains(tensor.dtype()), "'", name, "' is of ", tensor.dtype(),
               ", which JSON cannot spell. Use gRPC, or leave it out with output_filter.");
    // A tensor without elements takes no memory, whatever its other sizes.
    Dim lists = 1;
    for (int axis = 0; axis < tensor.shape().rank() && tensor.shape()[axis] > 0; ++axis)
      lists = lists * tensor.shape()[axis];
    HR_REQUIRE(lists.size() >> 30 == 0, "'", name, "' has the shape ", tensor.shape(), ", which is too large for JSON");
  }
  return tensors;
}

}  // namespace

absl::StatusOr<std::string> PredictionsJson(const NamedTensors& outputs, bool is_by_rows) {
  HR_ASSIGN_OR_RETURN(const NamedTensors tensors, InTypesOfJson(outputs));
  std::string json = is_by_rows ? R"({"predictions": )" : R"({"outputs": )";
  if (is_by_rows) {
    Dim rows;
    for (const auto& [name, tensor] : tensors) {
      HR_REQUIRE(tensor.shape().rank() > 0 && rows.CouldBe(tensor.shape()[0]), "The output '", name, "' has the shape ",
                 tensor.shape(), ", so the outputs cannot be listed by row. Send 'inputs' in place of 'instances'.");
      rows = tensor.shape()[0];
    }
    AppendList(rows.size(), json, [&](int64_t row) { AppendTensors(tensors, tensors.size() != 1, row, json); });
  } else {
    AppendTensors(tensors, tensors.size() != 1, -1, json);
  }
  json += "}\n";
  return json;
}

std::string ResultsJson(const pb::ClassificationResponse& response) {
  std::string json = R"({"results": )";
  AppendList(response.result().classifications_size(), json, [&](int row) {
    const auto& classes = response.result().classifications(row).classes();
    AppendList(classes.size(), json, [&](int i) {
      json += '[';
      AppendBytes(classes[i].label(), /*as_base64=*/false, json);
      json += ", ";
      AppendNumber(classes[i].score(), json);
      json += ']';
    });
  });
  return json + "}\n";
}

std::string ResultsJson(const pb::RegressionResponse& response) {
  std::string json = R"({"results": )";
  const auto& regressions = response.result().regressions();
  AppendList(regressions.size(), json, [&](int row) { AppendNumber(regressions[row].value(), json); });
  return json + "}\n";
}

absl::StatusOr<std::string> MessageJson(const google::protobuf::Message& message) {
  google::protobuf::util::JsonPrintOptions options;
  options.add_whitespace = true;
  options.always_print_fields_with_no_presence = true;
  options.preserve_proto_field_names = true;
  std::string json;
  HR_RETURN_IF_ERROR(google::protobuf::util::MessageToJsonString(message, &json, options));
  return json;
}

absl::StatusOr<std::string> MetadataJson(const pb::GetModelMetadataResponse& response) {
  pb::SignatureDefMap signatures;
  HR_CHECK(response.metadata().at("signature_def").UnpackTo(&signatures));
  HR_ASSIGN_OR_RETURN(const std::string spec, MessageJson(response.model_spec()));
  HR_ASSIGN_OR_RETURN(const std::string map, MessageJson(signatures));
  return absl::StrCat(R"({"model_spec": )", spec, R"(, "metadata": {"signature_def": )", map, "}}\n");
}

absl::StatusOr<std::string> PredictRequestJson(const std::string& signature, const NamedTensors& inputs) {
  HR_ASSIGN_OR_RETURN(const NamedTensors tensors, InTypesOfJson(inputs));
  std::string json = R"({"signature_name": )";
  AppendJsonString(signature, json);
  json += R"(, "inputs": )";
  AppendTensors(tensors, /*is_named=*/true, -1, json);
  return json + "}";
}

}  // namespace hr::serving
