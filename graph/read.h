// Protocol buffers in files. Errors start with the path.
#pragma once

#include <string>

#include "graph/model_format.h"
#include "headrace/proto/saved_model.pb.h"

namespace hr {

struct ModelProto {
  ModelFormat format = ModelFormat::kGraph;
  headrace::SavedModel model;  // a lone graph or MetaGraph is its only member
};

// The content says which message it is, and whether it is binary or text. Some MetaGraph of the result has nodes.
absl::StatusOr<ModelProto> ReadModelProto(const std::string& path);

// The text of a file, as any system saves it, in the form that Protocol Buffers' parser takes.
absl::StatusOr<std::string> ReadPlainText(const std::string& path);

// It reads the file in that way, and skips unknown fields.
absl::Status ReadTextProto(const std::string& path, google::protobuf::Message& message);

}  // namespace hr
