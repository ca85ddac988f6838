#pragma once

#include <cstdint>

namespace hr {

// To what a GPU may round the float32 operands of products and convolutions. Sums and results stay float32.
enum class Precision : uint8_t { kFloat32, kTf32, kFloat16, kBfloat16 };

}  // namespace hr
