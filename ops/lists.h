// What the ops on lists of tensors have in common.
#pragma once

#include <string_view>

#include "graph/held.h"
#include "ops/common.h"
#include "ops/tensor_list.h"

namespace hr::ops {

inline constexpr DTypeSet kItemTypes = kAllTypes | DTypeSet{kResource, kVariant};

// An op with the attr `element_dtype`, whose kernel hands over its outputs. Lists are scalars.
Op ListOp(std::string_view name, std::string_view signature);
// One with an `element_shape` among its inputs.
Op ShapedListOp(std::string_view name, std::string_view signature);
// One whose items are the rows of a tensor.
Op RowsOp(std::string_view name, std::string_view signature);

// The shape in an input `element_shape`, where -1 is an unknown size, or by itself an unknown rank.
absl::StatusOr<Shape> ElementShape(const ShapeContext& c, int input);
Shape KnownElementShape(const PrepareContext& c, int input);

// The list in input 0, if its items have this type.
absl::StatusOr<const TensorList*> ListInput(const RunContext& run, DType dtype);
absl::Status CheckIndex(const TensorList& list, int64_t index);
absl::Status CheckItem(const TensorList& list, const Shape& shape);
// An input as a tensor that outlives the kernel.
absl::StatusOr<Tensor> KeepItem(const RunContext& run, int input, DType dtype, const Shape& shape);
// An unset item is zeros, if its shape can be told.
absl::StatusOr<Tensor> ReadItem(const TensorList& list, int64_t index, const Shape& wanted);

absl::Status RequireOneIndexPerRow(const ShapeContext& c, int tensor, int indices);
// Sets the shapes of what ConcatItems gives.
absl::Status JoinedShapes(ShapeContext& c, Shape item);
absl::StatusOr<Ints> AllIndices(int64_t count);
absl::Status CheckLengths(absl::Span<const int64_t> lengths, int64_t rows);
// These join all the items into output 0. The second also gives the rows of each in output 1: for an unset item those
// are its `leading` ones, or else those of `element`.
absl::Status StackItems(RunContext& run, const TensorList& list);
absl::Status ConcatItems(RunContext& run, const TensorList& list, const Shape& element,
                         absl::Span<const int64_t> leading);

inline Shape Scalar(ShapeContext&) { return {}; }
// A kernel that needs no preparation.
inline KernelFactory Simply(absl::Status (*kernel)(RunContext&)) {
  return [kernel](PrepareContext&) -> absl::StatusOr<Kernel> { return kernel; };
}

inline absl::Status SetList(RunContext& run, TensorList list) {
  SetOutput(run, 0, std::move(list).AsTensor());
  return absl::OkStatus();
}

// For gradients.
inline Attrs TypeOf(Value item) { return {{"element_dtype", item.dtype()}}; }
inline Value LengthOf(Value list) { return Build("TensorListLength", {list}); }
inline Value SizedLike(Value list, Value other) { return Build("TensorListResize", {list, LengthOf(other)}); }

}  // namespace hr::ops
