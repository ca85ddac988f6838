// Ops that turn the rows of a tensor into the items of a list.
#include <algorithm>
#include <limits>
#include <numeric>

#include "ops/lists.h"

namespace hr::ops {

Op RowsOp(std::string_view name, std::string_view signature) {
  return ShapedListOp(name, signature).Type("element_dtype", kAllTypes);
}

absl::StatusOr<Ints> AllIndices(int64_t count) {
  HR_REQUIRE(count <= std::numeric_limits<int32_t>::max(), "an array cannot have ", count, " items");
  Ints indices(count);
  std::iota(indices.begin(), indices.end(), 0);
  return indices;
}

absl::Status RequireOneIndexPerRow(const ShapeContext& c, int tensor, int indices) {
  HR_RETURN_IF_ERROR(c.RequireMinRank(tensor, 1));
  HR_ASSIGN_OR_RETURN(const Shape places, c.WithRank(indices, 1));
  HR_REQUIRE(places.dim(0).CouldBe(c.input(tensor).dim(0)), "there are ", places.dim(0),
             " indices for a tensor of shape ", c.input(tensor));
  return absl::OkStatus();
}

absl::Status CheckLengths(absl::Span<const int64_t> lengths, int64_t rows) {
  Dim total = 0;
  for (const int64_t length : lengths) total = total + length;
  HR_REQUIRE(total.size() == rows, "the lengths must be sizes that add up to ", rows);
  return absl::OkStatus();
}

namespace {

Value RowShape(Value tensor) { return From(ShapeOf(tensor), 1); }

// Sets items to views of the tensor. `lengths` gives each item's rows; without it, each is one row, less the first
// axis.
absl::Status Spread(RunContext& run, TensorList list, const Tensor& lent, absl::Span<const int64_t> indices,
                    const Ints* lengths = nullptr) {
  HR_ASSIGN_OR_RETURN(const Tensor tensor, Keep(lent));
  const Shape row = tensor.shape().Sub(1);
  int64_t offset = 0;
  for (size_t i = 0; i < indices.size(); ++i) {
    const Shape shape = lengths != nullptr ? Shape(row).Insert(0, (*lengths)[i]) : row;
    if (indices[i] >= list.size() && indices[i] < std::numeric_limits<int32_t>::max()) list.Resize(indices[i] + 1);
    HR_RETURN_IF_ERROR(CheckIndex(list, indices[i]));
    HR_RETURN_IF_ERROR(CheckItem(list, shape));
    list.Set(indices[i], tensor.View(shape, offset));
    offset += shape.num_elements();
    if (i % 4096 == 4095 && run.Stopped()) break;
  }
  return SetList(run, std::move(list));
}

absl::StatusOr<Shape> SplitShape(ShapeContext& c) {
  HR_RETURN_IF_ERROR(c.RequireMinRank(0, 1));
  HR_RETURN_IF_ERROR(ElementShape(c, 1).status());
  if (c.num_inputs() > 2) HR_RETURN_IF_ERROR(c.RequireRank(2, 1));
  return Shape();
}

absl::StatusOr<Kernel> PrepareSplit(PrepareContext& c) {
  const bool uneven = c.num_inputs() > 2;
  HR_ASSIGN_OR_RETURN(Ints indices, AllIndices(c.input(uneven ? 2 : 0)[0]));
  return [=, indices = std::move(indices), dtype = c.input_type(0), shape = c.input(0),
          element = KnownElementShape(c, 1)](RunContext& run) {
    const Ints lengths = uneven ? Ints(run.input<int64_t>(2), run.input<int64_t>(2) + indices.size()) : Ints();
    if (uneven) HR_RETURN_IF_ERROR(CheckLengths(lengths, shape[0]));
    return Spread(run, TensorList(dtype, element, 0), Lend(run, 0, dtype, shape), indices, uneven ? &lengths : nullptr);
  };
}

const RegisteredOp kFromTensor =
    RowsOp("TensorListFromTensor", "tensor: element_dtype, element_shape: shape_type -> output_handle: variant")
        .ShapeRule(SplitShape)
        .Cpu(PrepareSplit)
        .Gradient([](const GradContext& g) {
          return Grads{Build("TensorListStack", {g.dy(), RowShape(g.input(0))}, TypeOf(g.input(0)))};
        });

const RegisteredOp kSplit =
    RowsOp("TensorListSplit",
           "tensor: element_dtype, element_shape: shape_type, lengths: int64 -> output_handle: variant")
        .ShapeRule(SplitShape)
        .Cpu(PrepareSplit)
        .Gradient([](const GradContext& g) {
          const Value shape = Concat({{-1}, RowShape(g.input(0))}, 0);
          return Grads{Build("TensorListConcatV2", {g.dy(), shape, g.input(2)}, TypeOf(g.input(0)))};
        });

const RegisteredOp kScatter =
    ListOp("TensorListScatterIntoExistingList",
           "input_handle: variant, tensor: element_dtype, indices: int32 -> output_handle: variant")
        .Type("element_dtype", kAllTypes)
        .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
          HR_RETURN_IF_ERROR(RequireOneIndexPerRow(c, 1, 2));
          return Shape();
        })
        .Cpu([](PrepareContext& c) -> absl::StatusOr<Kernel> {
          return [dtype = c.input_type(1), shape = c.input(1)](RunContext& run) -> absl::Status {
            HR_ASSIGN_OR_RETURN(const TensorList* list, ListInput(run, dtype));
            return Spread(run, *list, Lend(run, 1, dtype, shape),
                          Ints(run.input<int32_t>(2), run.input<int32_t>(2) + shape[0]));
          };
        })
        .Gradient([](const GradContext& g) {
          const Value tensor = g.input(1), indices = g.input(2);
          const Value rest = Build("TensorListScatterIntoExistingList", {g.dy(), ZerosLike(tensor), indices});
          return Grads{SizedLike(rest, g.input(0)),
                       Build("TensorListGather", {g.dy(), indices, RowShape(tensor)}, TypeOf(tensor))};
        });

// A size of -1, or none, is as large as the indices need.
Op ScatterIntoNew(std::string_view name, std::string_view signature) {
  return RowsOp(name, signature)
      .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
        HR_RETURN_IF_ERROR(RequireOneIndexPerRow(c, 0, 1));
        HR_RETURN_IF_ERROR(ElementShape(c, 2).status());
        return c.num_inputs() > 3 ? c.WithRank(3, 0) : Shape();
      })
      .Cpu([](PrepareContext& c) -> absl::StatusOr<Kernel> {
        return [dtype = c.input_type(0), shape = c.input(0), element = KnownElementShape(c, 2),
                sized = c.num_inputs() > 3](RunContext& run) -> absl::Status {
          const Ints indices(run.input<int32_t>(1), run.input<int32_t>(1) + shape[0]);
          const int32_t size = sized ? *run.input<int32_t>(3) : -1;
          HR_REQUIRE(size >= -1, "an array cannot have the size ", size);
          const TensorList list(dtype, element, std::max(size, 0));
          if (size >= 0 && !indices.empty()) HR_RETURN_IF_ERROR(CheckIndex(list, std::ranges::max(indices)));
          return Spread(run, list, Lend(run, 0, dtype, shape), indices);
        };
      })
      .Gradient([](const GradContext& g) {
        return Grads{Build("TensorListGather", {g.dy(), g.input(1), RowShape(g.input(0))}, TypeOf(g.input(0)))};
      });
}

const RegisteredOp kScattersIntoNew[] = {
    ScatterIntoNew("TensorListScatter",
                   "tensor: element_dtype, indices: int32, element_shape: shape_type -> output_handle: variant"),
    ScatterIntoNew("TensorListScatterV2",
                   "tensor: element_dtype, indices: int32, element_shape: shape_type, num_elements: int32 -> "
                   "output_handle: variant"),
};

}  // namespace
}  // namespace hr::ops
