// Decompression.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "core/status.h"

namespace hr {

// Expands a zlib stream, or one or more gzip streams. `may_grow` is asked every so often, with the size so far.
absl::StatusOr<std::string> Inflate(std::string_view bytes, bool gzip,
                                    absl::FunctionRef<absl::Status(int64_t)> may_grow);

}  // namespace hr
