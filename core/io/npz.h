#pragma once

#include <string>
#include <utility>

#include "core/tensor.h"

namespace hr {

// Writes a file that numpy.load opens as a dict with the given keys, which must differ.
absl::Status WriteNpz(const std::string& path, absl::Span<const std::pair<std::string, Tensor>> arrays);

}  // namespace hr
