// A linear map on images that treats rows and columns apart: any resizing, and its gradient.
#pragma once

#include <cstdint>
#include <vector>

#include "graph/kernel.h"

namespace hr::cpu {

struct Tap {
  int64_t place;
  float weight;
};
// For each place along an axis of the output, the places of the input that add up to it.
using Taps = std::vector<absl::InlinedVector<Tap, 4>>;

// The map in the other direction, for an input of this length.
Taps Transposed(const Taps& taps, int64_t length);

// From input 0 to the output, which are NHWC, and both float or both double.
Kernel Resample(PrepareContext& c, Taps rows, Taps columns);

}  // namespace hr::cpu
