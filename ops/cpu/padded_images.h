// Images with their padding spelled out, so that every tap of every window can simply be read.
#pragma once

#include <vector>

#include "ops/cpu/odometer.h"
#include "ops/cpu/sliding.h"

namespace hr::cpu {

class PaddedImages {
 public:
  // With a `spacing` above 1 along an axis, the pixels are set that far apart, with zeros between them. `sliding`
  // describes the images as they are then.
  PaddedImages(PrepareContext& c, const Sliding& sliding, std::array<int64_t, 3> spacing = {1, 1, 1});

  // The padded copy in the run's scratch memory, or `images` if they need none.
  const char* Fill(RunContext& run, const void* images) const;

  bool spaced() const { return spacing_ != std::array<int64_t, 3>{1, 1, 1}; }
  // The same windows over what Fill gives.
  const Sliding& sliding() const { return to_; }
  // In elements: where each window starts, and where each tap lies from there.
  Axes<1> Windows() const;
  std::vector<int64_t> Taps() const;

 private:
  Ints ElementStrides() const;
  // The pixel that a place along an axis of the copy comes from; -1 for a zero.
  int64_t Source(int axis, int64_t place) const;

  Sliding from_;
  Sliding to_;
  std::array<int64_t, 3> spacing_;
  int64_t pixel_bytes_;
  bool copies_ = false;
  int64_t scratch_ = 0;
};

}  // namespace hr::cpu
