// Arithmetic on gradients, for backpropagation and for the ops' gradient functions.
#include "graph/gradient.h"

#include <algorithm>

#include "graph/backprop.h"

namespace hr {

Grad Total(const Grads& parts) {
  if (parts.size() <= 1) return parts.empty() ? Grad() : parts[0];
  if (!std::ranges::all_of(parts, &Grad::sparse)) {
    Values terms;
    for (const Grad& part : parts) terms.push_back(part.Dense());
    return Build("AddN", terms);
  }
  Values rows, indices;
  const DType wide =
      std::ranges::all_of(parts, [](auto& part) { return part.indices.dtype() == kInt32; }) ? kInt32 : kInt64;
  for (const Grad& part : parts) {
    rows.push_back(part.values);
    indices.push_back(part.indices.dtype() == wide ? part.indices : Build("Cast", {part.indices}, {{"DstT", wide}}));
  }
  return {Build("ConcatV2", {rows, {0}}), Build("ConcatV2", {indices, {0}}), parts[0].dense_shape};
}

Value Grad::Dense() const {
  if (!sparse()) return values;
  const Value rows = Build("StridedSlice", {dense_shape, {0}, {1}, {1}}, {{"shrink_axis_mask", int64_t{1}}});
  return Build("UnsortedSegmentSum", {values, indices, rows});
}

Value Unbroadcast(Value dy, Value x) {
  const Shape &whole = dy.shape(), &part = x.shape();
  // An axis of unknown size may turn out to be 1, and to have been broadcast.
  if (!whole.has_rank() || !part.known() || whole.rank() < part.rank()) {
    const Value shape = ShapeOf(x);
    const Value axes = BuildAll("BroadcastGradientArgs", {shape, ShapeOf(dy)})[0];
    return Build("Reshape", {Build("Sum", {dy, axes}), shape});
  }
  if (whole == part) return dy;
  Ints axes;
  const int added = whole.rank() - part.rank();
  for (int axis = 0; axis < whole.rank(); ++axis) {
    if (axis < added || (part[axis - added] == 1 && whole[axis] != 1)) axes.push_back(axis);
  }
  const Value sum = axes.empty() ? dy : Build("Sum", {dy, axes});
  return axes.size() == added ? sum : Build("Reshape", {sum, part.sizes()});
}

}  // namespace hr
