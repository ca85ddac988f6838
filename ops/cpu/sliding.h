// Kernels that slide a window over images or volumes whose channels come last.
#pragma once

#include <array>

#include "graph/kernel.h"

namespace hr::cpu {

// How the window moves along one axis.
struct Slide {
  int64_t input = 1;
  int64_t output = 1;
  int64_t window = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t padding = 0;  // before the input; for a convolution it may be negative

  // The input position of a tap; it may lie in the padding.
  int64_t At(int64_t position, int64_t tap) const { return position * stride + tap * dilation - padding; }
  bool Contains(int64_t place) const { return place >= 0 && place < input; }
};

struct Sliding {
  int64_t batch = 1;
  std::array<Slide, 3> axes;  // depth, height and width; an image has a depth of 1
  int64_t channels = 1;       // of the input

  int64_t Total(int64_t Slide::* field) const { return axes[0].*field * axes[1].*field * axes[2].*field; }
};

// Input 0 is the image, and input 1 the filter: [window..., channels / groups, filters].
absl::StatusOr<Kernel> PrepareConvolution(PrepareContext& c, const Sliding& sliding, int64_t groups, int64_t filters);

// The gradient of a convolution with respect to its image. Input 1 is the filter, and input 2 the output's gradient.
absl::StatusOr<Kernel> PrepareTransposedConvolution(PrepareContext& c, const Sliding& sliding, int64_t groups,
                                                    int64_t filters);

// The same with respect to its filter, in float or double. Input 0 is the image, and input 2 the output's gradient.
absl::StatusOr<Kernel> PrepareFilterGradient(PrepareContext& c, const Sliding& sliding, int64_t groups,
                                             int64_t filters);

// The padding takes no part in a maximum or an average.
absl::StatusOr<Kernel> PreparePool(PrepareContext& c, const Sliding& sliding, bool average);

// Of several equal maxima, the first in the window counts.
enum class PoolGradient : uint8_t {
  kAverage,  // shares out each window's gradient
  kMax,      // gives it to the window's maximum
  kAtMax,    // the reverse: each window takes the gradient at its maximum
};
// In float or double. The gradient is input 1 of an average; otherwise it is input 2, and input 0 is the image.
absl::StatusOr<Kernel> PreparePoolGradient(PrepareContext& c, const Sliding& sliding, PoolGradient kind);

}  // namespace hr::cpu
