// Where the server listens.
#pragma once

#include <string>
#include <string_view>

#include "core/status.h"

namespace hr::serving {

// The numeric form of a host's name or address.
absl::StatusOr<std::string> ResolveHost(const std::string& host);

// These take numeric addresses.
bool IsLoopback(std::string_view address);
std::string WithPort(std::string_view address, int port);
// Says why, if the port cannot be listened on. That is better known before the models are loaded.
absl::Status CheckPort(const std::string& address, int port);

}  // namespace hr::serving
