// Numbers that are written out in text.
#pragma once

#include <string_view>

#include "core/dtype.h"
#include "core/status.h"

namespace hr::ops {

inline constexpr DTypeSet kParsedTypes = {kFloat, kDouble, kInt32, kInt64, kUint32, kUint64};

// Sets the element at `number`, whose type is one of those. White space may surround the text.
absl::Status ParseNumber(std::string_view text, DType dtype, void* number);

}  // namespace hr::ops
