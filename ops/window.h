// The attrs that convolution and pooling share: strides, dilations, padding and data_format.
#pragma once

#include "ops/common.h"
#include "ops/cpu/sliding.h"

namespace hr::ops {

// Declares them, for images (2 spatial axes) or volumes (3). Dilations are for the op to declare.
void DeclareWindow(Op& op, int spatial_axes);

int ChannelAxis(const Node& node);

// A list attr with one number for each axis, of which those for the batch and the channels must be 1, as a shape
// of the spatial ones.
absl::StatusOr<Shape> SpatialAttr(const Node& node, std::string_view name, int rank);

struct Windowed {
  Shape output;          // with the input's channels
  cpu::Sliding sliding;  // complete only if the shapes are known
};

// `input` must have its rank. `window` has the spatial axes alone.
absl::StatusOr<Windowed> SlideWindow(const Node& node, const Shape& input, const Shape& window);

}  // namespace hr::ops
