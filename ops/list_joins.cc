// Ops that join the items of a list into a tensor.
#include <algorithm>

#include "core/elements.h"
#include "ops/lists.h"

namespace hr::ops {
namespace {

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

absl::Status Stack(RunContext& run, const TensorList& list, absl::Span<const int64_t> indices, const Shape& element) {
  HR_ASSIGN_OR_RETURN(const Shape row, SharedShape(list, indices, element, 0));
  return Join(run, list, indices, Ints(indices.size(), 1), row);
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
                                                  : AllIndices(list->size()));
    return Stack(run, *list, indices, element);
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
  HR_RETURN_IF_ERROR(c.RequireRank(2, 1));
  HR_ASSIGN_OR_RETURN(const Shape item, ElementShape(c, 1));
  return JoinedShapes(c, item);
}

absl::StatusOr<Kernel> PrepareConcat(PrepareContext& c) {
  return [dtype = c.output_type(), element = KnownElementShape(c, 1),
          given = c.input(2)[0]](RunContext& run) -> absl::Status {
    HR_ASSIGN_OR_RETURN(const TensorList* list, ListInput(run, dtype));
    return ConcatItems(run, *list, element, absl::MakeSpan(run.input<int64_t>(2), given));
  };
}

const RegisteredOp kConcat =
    RowsOp("TensorListConcatV2",
           "input_handle: variant, element_shape: shape_type, leading_dims: int64 -> tensor: element_dtype, lengths: "
           "int64")
        .ShapesRule(ConcatShapes)
        .Cpu(PrepareConcat)
        .Gradient([](const GradContext& g) { return Grads{Build("TensorListSplit", {g.dy(), -1, g.output(1)})}; });

const RegisteredOp kOldConcat =
    ListOp("TensorListConcat", "input_handle: variant -> tensor: element_dtype, lengths: int64")
        .Type("element_dtype", kAllTypes)
        .Optional("element_shape", Shape::Unknown())
        .ShapesRule([](ShapeContext& c) { return JoinedShapes(c, c.attr<Shape>("element_shape")); })
        .Lower([](Rewrite& r) {
          const Shape& shape = r.attr<Shape>("element_shape");
          return BuildAll("TensorListConcatV2", {r.input(0), shape.has_rank() ? Operand(shape.sizes()) : -1, Ints()},
                          TypeOf(r.node().output()));
        });

}  // namespace

absl::Status StackItems(RunContext& run, const TensorList& list) {
  HR_ASSIGN_OR_RETURN(const Ints indices, AllIndices(list.size()));
  return Stack(run, list, indices, Shape::Unknown());
}

absl::Status ConcatItems(RunContext& run, const TensorList& list, const Shape& element,
                         absl::Span<const int64_t> leading) {
  HR_ASSIGN_OR_RETURN(const Ints indices, AllIndices(list.size()));
  HR_ASSIGN_OR_RETURN(const Shape row, SharedShape(list, indices, element, 1));
  Ints rows(indices.size());
  for (const int64_t i : indices) {
    rows[i] = list.at(i) != nullptr ? list.at(i)->shape()[0] : i < leading.size() ? leading[i] : element.dim(0).size();
    HR_REQUIRE(rows[i] >= 0, "item ", i, " was never written, and its shape is not known");
  }
  SetOutput(run, 1, Tensor::Of<int64_t>({std::ssize(rows)}, rows));
  return Join(run, list, indices, rows, row);
}

absl::Status JoinedShapes(ShapeContext& c, Shape item) {
  HR_REQUIRE(item.rank() != 0, "scalars cannot be concatenated: stack them");
  c.set_output(0, item.Set(0, Dim()));
  c.set_output(1, Shape::OfRank(1));
  return absl::OkStatus();
}

}  // namespace hr::ops
