// A profile on the wire.
#pragma once

#include <string>

#include "core/status.h"
#include "session/profile.h"

namespace hr::distributed {

std::string SerializeProfile(const Profile& profile);
absl::StatusOr<Profile> ParseProfile(const std::string& bytes);

}  // namespace hr::distributed
