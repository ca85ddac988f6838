// TensorFlow 1's TensorArray ops that turn the rows of a tensor into items, and back.
#include <vector>

#include "ops/lists.h"
#include "ops/tensor_arrays.h"

namespace hr::ops {
namespace {

// From a tensor to items, which are views of it.

absl::StatusOr<Kernel> PrepareScatter(PrepareContext& c) {
  return [dtype = c.input_type(2), shape = c.input(2)](RunContext& run) -> absl::Status {
    HR_ASSIGN_OR_RETURN(TensorArray * array, ArrayInput(run, dtype));
    HR_ASSIGN_OR_RETURN(const Tensor tensor, Keep(Lend(run, 2, dtype, shape)));
    const Shape row = shape.Sub(1);
    for (int64_t i = 0; i < shape[0] && (i % 4096 != 4095 || !run.Stopped()); ++i) {
      HR_RETURN_IF_ERROR(array->Write(run.input<int32_t>(1)[i], tensor.View(row, i * row.num_elements())));
    }
    return SetFlow(run);
  };
}

void Scatters(Op& op) {
  op.ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
      HR_RETURN_IF_ERROR(RequireOneIndexPerRow(c, 2, 1));
      return c.WithRank(3, 0);
    })
      .Cpu(PrepareScatter)
      .Gradient([](const GradContext& g) { return ReadGradient(g, "TensorArrayGather", {g.input(1)}, 2); });
}

const RegisteredArrayOps kScatter("TensorArrayScatter",
                                  "handle: HANDLE, indices: int32, value: T, flow_in: float32 -> flow_out: float32",
                                  Scatters);

absl::StatusOr<Kernel> PrepareSplit(PrepareContext& c) {
  return [dtype = c.input_type(1), shape = c.input(1), count = c.input(2)[0]](RunContext& run) -> absl::Status {
    HR_ASSIGN_OR_RETURN(TensorArray * array, ArrayInput(run, dtype));
    const absl::Span<const int64_t> lengths(run.input<int64_t>(2), count);
    HR_RETURN_IF_ERROR(CheckLengths(lengths, shape[0]));
    HR_RETURN_IF_ERROR(array->SplitInto(count));
    HR_ASSIGN_OR_RETURN(const Tensor tensor, Keep(Lend(run, 1, dtype, shape)));
    for (int64_t i = 0, offset = 0; i < count; ++i) {
      const Shape piece = Shape(shape).Set(0, lengths[i]);
      HR_RETURN_IF_ERROR(array->Write(i, tensor.View(piece, offset)));
      offset += piece.num_elements();
    }
    return SetFlow(run);
  };
}

void Splits(Op& op) {
  op.ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
      HR_RETURN_IF_ERROR(c.RequireMinRank(1, 1));
      HR_RETURN_IF_ERROR(c.RequireRank(2, 1));
      return c.WithRank(3, 0);
    })
      .Cpu(PrepareSplit)
      .Gradient([](const GradContext& g) { return ReadGradient(g, "TensorArrayConcat", {}, 1); });
}

const RegisteredArrayOps kSplit("TensorArraySplit",
                                "handle: HANDLE, value: T, lengths: int64, flow_in: float32 -> flow_out: float32",
                                Splits);

// From items to a tensor.

// The items at `indices`, or without them the first `count`.
absl::StatusOr<TensorList> Take(TensorArray& array, const int32_t* indices, int64_t count) {
  TensorList items(array.dtype(), array.element_shape(), count);
  for (int64_t i = 0; i < count; ++i) {
    HR_ASSIGN_OR_RETURN(Tensor item, array.Read(indices != nullptr ? indices[i] : i));
    items.Set(i, std::move(item));
  }
  return items;
}

absl::StatusOr<Shape> KnownItems(const ShapeContext& c, const Shape& declared) {
  HR_RETURN_IF_ERROR(RequireScalarFlow(c));
  const Shape shown = ItemShape(c.node());
  const std::optional<Shape> shape = Merge(declared, shown);
  HR_REQUIRE(shape, "the array holds items of shape ", shown, ", and not ", declared);
  return shape.value_or(shown);
}

absl::StatusOr<Shape> GatherShape(ShapeContext& c) {
  HR_ASSIGN_OR_RETURN(const Shape indices, c.WithRank(1, 1));
  HR_ASSIGN_OR_RETURN(Shape item, KnownItems(c, c.attr<Shape>("element_shape")));
  return item.Insert(0, indices.dim(0));
}

absl::StatusOr<Kernel> PrepareGather(PrepareContext& c) {
  return [dtype = c.output_type(), item = c.output().Sub(1), count = c.input(1)[0]](RunContext& run) -> absl::Status {
    HR_ASSIGN_OR_RETURN(TensorArray * array, ArrayInput(run, dtype));
    HR_RETURN_IF_ERROR(array->Refine(item));
    HR_ASSIGN_OR_RETURN(const TensorList items, Take(*array, run.input<int32_t>(1), count));
    return StackItems(run, items);
  };
}

void Gathers(Op& op) {
  op.Type("dtype", kAllTypes)
      .Optional("element_shape", Shape::Unknown())
      .With(HasNoEffect)
      .ShapeRule(GatherShape)
      .Cpu(PrepareGather)
      .Gradient([](const GradContext& g) { return WriteGradient(g, "TensorArrayScatter", {g.input(1), g.dy()}); });
}

const RegisteredArrayOps kGather("TensorArrayGather",
                                 "handle: HANDLE, indices: int32, flow_in: float32 -> value: dtype", Gathers);

absl::Status ConcatShapes(ShapeContext& c) {
  HR_ASSIGN_OR_RETURN(const Shape item, KnownItems(c, Shape(c.attr<Shape>("element_shape_except0")).Insert(0, Dim())));
  return JoinedShapes(c, item);
}

absl::StatusOr<Kernel> PrepareConcat(PrepareContext& c) {
  return [dtype = c.output_type(), item = c.output()](RunContext& run) -> absl::Status {
    HR_ASSIGN_OR_RETURN(TensorArray * array, ArrayInput(run, dtype));
    HR_ASSIGN_OR_RETURN(const TensorList items, Take(*array, nullptr, array->joined_size()));
    return ConcatItems(run, items, item, {});
  };
}

void Concatenates(Op& op) {
  op.Type("dtype", kAllTypes)
      .Optional("element_shape_except0", Shape::Unknown())
      .With(HasNoEffect)
      .ShapesRule(ConcatShapes)
      .Cpu(PrepareConcat)
      .Gradient([](const GradContext& g) { return WriteGradient(g, "TensorArraySplit", {g.dy(), g.output(1)}); });
}

const RegisteredArrayOps kConcat("TensorArrayConcat",
                                 "handle: HANDLE, flow_in: float32 -> value: dtype, lengths: int64", Concatenates);

}  // namespace
}  // namespace hr::ops
