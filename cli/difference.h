#pragma once

#include <string>

#include "core/tensor.h"

namespace hr::cli {

struct Difference {
  // For floats, the largest as a share of the reference's largest finite magnitude. Any other difference is infinite,
  // and so is a NaN or an infinity on one side only.
  double size = 0;
  std::string text;  // empty if there is none
};

absl::StatusOr<Difference> Compare(const Tensor& tensor, const Tensor& reference);

}  // namespace hr::cli
