// Feeds from the command line.
#pragma once

#include <string_view>

#include "session/session.h"

namespace hr::cli {

// Reads NAME=VALUE. The value is converted to the tensor's type, unless that would change it by more than rounding.
absl::StatusOr<Feed> ParseFeed(const Graph& graph, std::string_view argument);

}  // namespace hr::cli
