// What the ops on lists of tensors have in common.
#pragma once

#include <string_view>

#include "graph/held.h"
#include "ops/common.h"
#include "ops/tensor_list.h"

namespace hr::ops {

// An op with the attr `element_dtype`, whose kernel hands over its outputs. Lists are scalars.
Op ListOp(std::string_view name, std::string_view signature);
// One with an `element_shape` among its inputs.
Op ShapedListOp(std::string_view name, std::string_view signature);

// The shape in an input `element_shape`, where -1 is an unknown size, or by itself an unknown rank.
absl::StatusOr<Shape> ElementShape(const ShapeContext& c, int input);
Shape KnownElementShape(const PrepareContext& c, int input);

// The list in input 0, if its items have this type.
absl::StatusOr<const TensorList*> ListInput(const RunContext& run, DType dtype);
absl::Status CheckIndex(const TensorList& list, int64_t index);
absl::Status CheckItem(const TensorList& list, const Shape& shape);

inline absl::Status SetList(RunContext& run, TensorList list) {
  SetOutput(run, 0, std::move(list).AsTensor());
  return absl::OkStatus();
}

// For gradients.
inline Attrs TypeOf(Value item) { return {{"element_dtype", item.dtype()}}; }
inline Value LengthOf(Value list) { return Build("TensorListLength", {list}); }
inline Value SizedLike(Value list, Value other) { return Build("TensorListResize", {list, LengthOf(other)}); }

}  // namespace hr::ops
