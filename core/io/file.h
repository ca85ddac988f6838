// Whole files. Errors name the path.
#pragma once

#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "core/status.h"

namespace hr {

// Pipes work too.
absl::StatusOr<std::string> ReadFile(const std::string& path);

using ByteSink = absl::FunctionRef<absl::Status(std::string_view)>;

// Writes what `produce` hands to its sink. An existing regular file is replaced only once the new one is complete.
absl::Status WriteFile(const std::string& path, absl::FunctionRef<absl::Status(ByteSink)> produce);
absl::Status WriteFile(const std::string& path, std::string_view content);

}  // namespace hr
