// Ops that turn the rows of a tensor into the items of a list, and back.
#include <numeric>

#include "core/elements.h"
#include "ops/lists.h"

namespace hr::ops {
namespace {

Op RowsOp(std::string_view name, std::string_view signature) {
  return ShapedListOp(name, signature).Type("element_dtype", kAllTypes);
}

Value RowShape(Value tensor) { return From(ShapeOf(tensor), 1); }

// From a tensor to items.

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

absl::StatusOr<Ints> Count(int64_t count) {
  HR_REQUIRE(count <= std::numeric_limits<int32_t>::max(), "an array cannot have ", count, " items");
  Ints indices(count);
  std::iota(indices.begin(), indices.end(), 0);
  return indices;
}

absl::StatusOr<Shape> SplitShape(ShapeContext& c) {
  HR_RETURN_IF_ERROR(c.RequireMinRank(0, 1));
  HR_RETURN_IF_ERROR(ElementShape(c, 1).status());
  if (c.num_inputs() > 2) HR_RETURN_IF_ERROR(c.RequireRank(2, 1));
  return Shape();
}

absl::StatusOr<Kernel> PrepareSplit(PrepareContext& c) {
  const bool uneven = c.num_inputs() > 2;
  HR_ASSIGN_OR_RETURN(Ints indices, Count(c.input(uneven ? 2 : 0)[0]));
  return [=, indices = std::move(indices), dtype = c.input_type(0), shape = c.input(0),
          element = KnownElementShape(c, 1)](RunContext& run) {
    const Ints lengths = uneven ? Ints(run.input<int64_t>(2), run.input<int64_t>(2) + indices.size()) : Ints();
    Dim total = 0;
    for (const int64_t length : lengths) total = total + length;
    HR_REQUIRE(!uneven || total.size() == shape[0], "the lengths must be sizes that add up to ", shape[0]);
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
          HR_RETURN_IF_ERROR(c.RequireMinRank(1, 1));
          HR_ASSIGN_OR_RETURN(const Shape indices, c.WithRank(2, 1));
          HR_REQUIRE(indices.dim(0).CouldBe(c.input(1).dim(0)), "there are ", indices.dim(0),
                     " indices for a tensor of shape ", c.input(1));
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

// From items to a tensor.

// The one shape that the items have from axis `first` on. If there is no item to tell a size, it is 0.
absl::StatusOr<Shape> SharedShape(const TensorList& list, absl::Span<const int64_t> indices, const Shape& wanted,
                                  int first) {
  std::optional<Shape> shape = Merge(wanted.Sub(first), list.element_shape().Sub(first));
  HR_REQUIRE(shape, "the array holds items of shape ", list.element_shape(), ", and not ", wanted);
  Shape shared = shape.value_or(wanted);
  for (const int64_t index : indices) {
    HR_RETURN_IF_ERROR(CheckIndex(list, index));
    const Tensor* item = list.at(index);
    if (item == nullptr) continue;
    HR_REQUIRE(item->shape().rank() >= first && shared.CouldBe(item->shape().Sub(first)), "item ", index, " has shape ",
               item->shape(), ", which cannot be joined with ", first > 0 ? "rows of " : "", shared);
    shared = item->shape().Sub(first);
  }
  HR_REQUIRE(shared.known() || indices.empty(), "no item was written, and their shape is not known");
  Shape known;
  for (const int64_t size : shared.sizes()) known.Append(std::max<int64_t>(size, 0));
  return known;
}

// `rows` gives how many rows of shape `row` each item fills.
absl::Status Join(RunContext& run, const TensorList& list, absl::Span<const int64_t> indices,
                  absl::Span<const int64_t> rows, const Shape& row) {
  Dim total = 0;
  for (const int64_t count : rows) total = total + count;
  HR_ASSIGN_OR_RETURN(Tensor joined, Tensor::Allocate(list.dtype(), Shape(row).Insert(0, total)));
  char* to = static_cast<char*>(joined.raw());
  for (size_t i = 0; i < indices.size(); ++i) {
    const Tensor* item = list.at(indices[i]);
    const int64_t count = rows[i] * row.num_elements();
    (item != nullptr ? CopyElements : FillElements)(list.dtype(), item != nullptr ? item->raw() : nullptr, to, count);
    to += count * SizeOf(list.dtype());
  }
  SetOutput(run, 0, std::move(joined));
  return absl::OkStatus();
}

absl::StatusOr<Shape> StackShape(ShapeContext& c) {
  const bool picks = c.num_inputs() > 2;
  if (picks) HR_RETURN_IF_ERROR(c.RequireRank(1, 1));
  HR_ASSIGN_OR_RETURN(Shape shape, ElementShape(c, c.num_inputs() - 1));
  return shape.Insert(0, picks ? c.input(1).dim(0) : Dim(c.attr<int64_t>("num_elements")));
}

absl::StatusOr<Kernel> PrepareStack(PrepareContext& c) {
  const bool picks = c.num_inputs() > 2;
  const Dim count = picks ? c.input(1).dim(0) : Dim(c.attr<int64_t>("num_elements"));
  return [=, dtype = c.output_type(), element = c.output().Sub(1)](RunContext& run) -> absl::Status {
    HR_ASSIGN_OR_RETURN(const TensorList* list, ListInput(run, dtype));
    HR_REQUIRE(picks || count.CouldBe(list->size()), "the array has ", list->size(), " items, and not ", count);
    HR_ASSIGN_OR_RETURN(const Ints indices, picks ? Ints(run.input<int32_t>(1), run.input<int32_t>(1) + count.size())
                                                  : Count(list->size()));
    HR_ASSIGN_OR_RETURN(const Shape row, SharedShape(*list, indices, element, 0));
    return Join(run, *list, indices, Ints(indices.size(), 1), row);
  };
}

const RegisteredOp kStack =
    RowsOp("TensorListStack", "input_handle: variant, element_shape: int32 -> tensor: element_dtype")
        .Optional("num_elements", int64_t{-1})
        .ShapeRule(StackShape)
        .Cpu(PrepareStack)
        .Gradient([](const GradContext& g) { return Grads{Build("TensorListFromTensor", {g.dy(), -1})}; });

const RegisteredOp kGather =
    RowsOp("TensorListGather", "input_handle: variant, indices: int32, element_shape: int32 -> values: element_dtype")
        .ShapeRule(StackShape)
        .Cpu(PrepareStack)
        .Gradient([](const GradContext& g) {
          // An item may have been picked more than once.
          const Values unique = BuildAll("Unique", {g.input(1)});
          const Value sums = Build("UnsortedSegmentSum", {g.dy(), unique[1], Build("Size", {unique[0]})});
          const Value zeros = Build("TensorListReserve", {-1, LengthOf(g.input(0))}, TypeOf(sums));
          return Grads{Build("TensorListScatterIntoExistingList", {zeros, sums, unique[0]})};
        });

absl::Status ConcatShapes(ShapeContext& c) {
  HR_ASSIGN_OR_RETURN(Shape shape, ElementShape(c, 1));
  HR_REQUIRE(shape.rank() != 0, "scalars cannot be concatenated: stack them");
  c.set_output(0, shape.Set(0, Dim()));
  c.set_output(1, Shape::OfRank(1));
  return c.RequireRank(2, 1);
}

// An unset item has the rows that `leading_dims` gives, or else `element_shape`.
absl::StatusOr<Kernel> PrepareConcat(PrepareContext& c) {
  return [dtype = c.output_type(), element = KnownElementShape(c, 1),
          given = c.input(2)[0]](RunContext& run) -> absl::Status {
    HR_ASSIGN_OR_RETURN(const TensorList* list, ListInput(run, dtype));
    HR_ASSIGN_OR_RETURN(const Ints indices, Count(list->size()));
    HR_ASSIGN_OR_RETURN(const Shape row, SharedShape(*list, indices, element, 1));
    Ints rows(indices.size());
    for (const int64_t i : indices) {
      rows[i] = list->at(i) != nullptr ? list->at(i)->shape()[0]
                : i < given            ? run.input<int64_t>(2)[i]
                                       : element.dim(0).size();
      HR_REQUIRE(rows[i] >= 0, "item ", i, " was never written, and its shape is not known");
    }
    SetOutput(run, 1, Tensor::Of<int64_t>({std::ssize(rows)}, rows));
    return Join(run, *list, indices, rows, row);
  };
}

const RegisteredOp kConcat =
    RowsOp("TensorListConcatV2",
           "input_handle: variant, element_shape: shape_type, leading_dims: int64 -> tensor: element_dtype, lengths: "
           "int64")
        .ShapesRule(ConcatShapes)
        .Cpu(PrepareConcat)
        .Gradient([](const GradContext& g) { return Grads{Build("TensorListSplit", {g.dy(), -1, g.output(1)})}; });

}  // namespace
}  // namespace hr::ops
