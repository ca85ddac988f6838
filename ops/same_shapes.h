// For a lowering that broadcasts where its op demands equal shapes.
#pragma once

#include <algorithm>

#include "ops/builders.h"

namespace hr::ops {

// The same tensors, once their shapes are known to be equal. Only then can each be broadcast to all the other shapes
// and back to its own, and that copies nothing. It takes no internal op, so the lowering can be differentiated.
inline Values WithSameShapes(const Values& tensors) {
  if (std::ranges::all_of(tensors, [](Value tensor) { return tensor.shape().known(); })) return tensors;
  Values checked = tensors;
  for (size_t i = 0; i < tensors.size(); ++i) {
    for (size_t step = 1; step <= tensors.size(); ++step) {
      checked[i] = BroadcastTo(checked[i], ShapeOf(tensors[(i + step) % tensors.size()]));
    }
  }
  return checked;
}

}  // namespace hr::ops
