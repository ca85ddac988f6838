// Whole files, for kernels.
#pragma once

#include <string>

#include "core/io/access.h"

namespace hr::ops {

// The file's content, if the session may read it.
absl::StatusOr<std::string> ReadAllowedFile(const FileAccess& access, const std::string& path);

}  // namespace hr::ops
