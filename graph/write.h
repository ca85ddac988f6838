#pragma once

#include <string>

#include "google/protobuf/message.h"
#include "graph/graph_def.h"

namespace hr {

// The same message always gives the same bytes. One of 2 GiB or more is an error.
absl::StatusOr<std::string> Serialize(const google::protobuf::Message& message, GraphFormat format);

}  // namespace hr
