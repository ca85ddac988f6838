// The names and addresses of hosts.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/status.h"

namespace hr {

// The numeric forms of a name or an address, which may be in brackets. There is at least one, and IPv4's come first.
absl::StatusOr<std::vector<std::string>> AddressesOf(std::string_view host);

// It takes a numeric address.
bool IsLoopback(std::string_view address);

}  // namespace hr
