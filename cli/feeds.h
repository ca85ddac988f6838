// Feeds from the command line.
#pragma once

#include <random>
#include <string_view>

#include "session/session.h"

namespace hr::cli {

// Reads NAME=VALUE. The value is converted to the tensor's type, unless that would change it by more than rounding.
absl::StatusOr<Feed> ParseFeed(const Graph& graph, std::string_view argument);

// A value that fits what is known of a tensor. An open batch size is 1, any other open size 32, and an open rank 0.
// Floats are uniform in [0, 1); integers, which are mostly indices, are 0 or 1.
absl::StatusOr<Tensor> MakeUpValue(Value value, std::mt19937& random);

}  // namespace hr::cli
