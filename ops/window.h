// The attrs that convolution and pooling share: strides, dilations, padding and data_format.
#pragma once

#include "ops/common.h"
#include "ops/cpu/sliding.h"

namespace hr::ops {

// Declares them, for images (2 spatial axes) or volumes (3); with 0, there is no data_format and the channels come
// last. Dilations are for the op to declare.
void DeclareWindow(Op& op, int spatial_axes);
// The same without the strides.
void DeclarePadding(Op& op, int spatial_axes);
// Also lets the padding be EXPLICIT.
void AllowsExplicitPadding(Op& op);

// Those of these attrs that the node has, and its ksize: what the ops of its gradient need.
Attrs WindowAttrs(const Node& node);

// The inputs of an op whose layout depends on its data_format.
struct Formatted {
  Ints images;
  Ints lists;               // vectors with a number for each axis of an image
  bool gives_image = true;  // as its output 0
};
// Lowers the nodes with channels first to their channels-last form.
void TransposesAll(Op& op, const Formatted& formatted);

int ChannelAxis(const Node& node);

// A list with one number for each axis, of which those for the batch and the channels must be 1, as a shape of the
// spatial ones. `what` names it in an error.
absl::StatusOr<Shape> SpatialPart(const Node& node, std::string_view what, const Ints& list, int rank);
absl::StatusOr<Shape> SpatialAttr(const Node& node, std::string_view name, int rank);

// The shape that an input of `rank` sizes spells, as far as it is known.
absl::StatusOr<Shape> SpelledSizes(const ShapeContext& c, int input, int rank);
// Checks that an input that belongs to the op's result has the shape `result` of that.
absl::Status RequireResult(const ShapeContext& c, int input, const Shape& result);

struct Windowed {
  Shape output;          // with the input's channels
  cpu::Sliding sliding;  // complete only if the shapes are known
};

// `input` must have its rank. `window` has the spatial axes alone.
absl::StatusOr<Windowed> SlideWindow(const Node& node, const Shape& input, const Shape& window);
absl::StatusOr<Windowed> SlideWindow(const Node& node, const Shape& input, const Shape& window, const Shape& strides);

}  // namespace hr::ops
