#pragma once

#include <string>

#include "absl/functional/function_ref.h"
#include "core/status.h"

namespace hr {

// `fill` writes into a new folder beside `path`, which then takes the place of whatever folder is there. If anything
// fails or the process dies, `path` is the old folder or the new one, whole. Missing parents are made.
absl::Status ReplaceFolder(const std::string& path, absl::FunctionRef<absl::Status(const std::string& draft)> fill);

}  // namespace hr
