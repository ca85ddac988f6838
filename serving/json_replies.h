// The bodies of REST replies, by TF Serving's rules. A float is read back exactly, as a float or through a double.
#pragma once

#include <string>

#include "serving/protos.h"
#include "session/model.h"

namespace hr::serving {

absl::StatusOr<std::string> PredictionsJson(const NamedTensors& outputs, bool is_by_rows);
std::string ResultsJson(const pb::ClassificationResponse& response);
std::string ResultsJson(const pb::RegressionResponse& response);

// Protocol Buffers' own mapping, with the fields' declared names, and with default values.
absl::StatusOr<std::string> MessageJson(const google::protobuf::Message& message);
absl::StatusOr<std::string> MetadataJson(const pb::GetModelMetadataResponse& response);

// The body of a request, and not a reply.
absl::StatusOr<std::string> PredictRequestJson(const std::string& signature, const NamedTensors& inputs);

}  // namespace hr::serving
