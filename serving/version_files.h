// What the disk says about a model's versions.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include "absl/time/time.h"
#include "core/status.h"

namespace hr::serving {

// The highest comes first.
using VersionPaths = std::map<int64_t, std::string, std::greater<>>;

// The folders in `base_path` whose names are numbers. Of two names for one number, the later in string order counts.
absl::StatusOr<VersionPaths> ListVersions(const std::string& base_path);

// A model that is its own only version. That is 1, unless its name is a number.
VersionPaths OnlyVersion(const std::string& path);

struct Stamp {
  size_t digest = 0;  // changes when a file is added, removed or written
  absl::Time changed = absl::InfinitePast();
};

// Of a file, or of all that is in a folder.
Stamp StampOf(const std::string& path);

}  // namespace hr::serving
