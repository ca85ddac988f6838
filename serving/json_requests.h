// The bodies of REST requests, by TF Serving's rules.
#pragma once

#include <string_view>

#include "serving/messages.h"

namespace hr::serving {

struct JsonQuery {
  Query query;
  bool is_by_rows;  // it had "instances", and not "inputs"
};

absl::StatusOr<JsonQuery> ReadPredictJson(SharedServable servable, std::string_view body);

// For classify and regress. Of `spec`, it sets the signature's name.
absl::Status ReadExamplesJson(std::string_view body, pb::ModelSpec& spec, pb::Input& input);

}  // namespace hr::serving
