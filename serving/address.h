// Where the server listens.
#pragma once

#include <string>
#include <string_view>

#include "core/status.h"

namespace hr::serving {

// These take numeric addresses.
std::string WithPort(std::string_view address, int port);
// Says why, if the port cannot be listened on. That is better known before the models are loaded.
absl::Status CheckPort(const std::string& address, int port);

}  // namespace hr::serving
