// StridedSlice: NumPy's basic indexing. Entry i of begin, end and strides, with bit i of each mask, is one item
// between the brackets.
#include <bit>

#include "ops/common.h"
#include "ops/copies.h"
#include "ops/shape_math.h"

namespace hr::ops {
namespace {

// The elements taken along one axis of the input.
struct Taken {
  int64_t first = 0;
  int64_t step = 1;
  Dim count;
};

struct Selection {
  Shape output;
  std::vector<Taken> axes;
  Ints sources;  // for each axis of the output: that of the input, or -1 if it is new
};

class Items {
 public:
  explicit Items(const NodeContext& c) : c_(c), begins_(c.ints(1)), ends_(c.ints(2)), steps_(c.ints(3)) {}

  bool Has(std::string_view mask, int64_t item) const { return item < 64 && (c_.attr<int64_t>(mask) >> item & 1) != 0; }

  absl::StatusOr<Taken> Index(int64_t item, Dim size) const {
    HR_REQUIRE(!steps_ || (*steps_)[item] > 0, "a single index needs a positive stride");
    if (!begins_ || !size.known()) return Taken{.count = 1};
    const int64_t index = (*begins_)[item];
    HR_REQUIRE(index >= -size.size() && index < size.size(), "index ", index, " is out of range for an axis of size ",
               size);
    return Taken{.first = index < 0 ? index + size.size() : index, .count = 1};
  }

  absl::StatusOr<Taken> Range(int64_t item, Dim size) const {
    if (!steps_) return Taken();
    const int64_t step = (*steps_)[item];
    HR_REQUIRE(step != 0, "a stride is 0");
    const bool from_start = Has("begin_mask", item) || (step > 0 && begins_ && (*begins_)[item] == 0);
    if (!size.known())
      return from_start && Has("end_mask", item) && (step == 1 || step == -1) ? Taken{.count = size} : Taken();
    const int64_t low = step > 0 ? 0 : -1, high = size.size() + low;
    const auto bound = [&](std::string_view mask, const std::optional<Ints>& given,
                           int64_t open) -> std::optional<int64_t> {
      if (Has(mask, item)) return open;
      if (!given) return std::nullopt;
      return std::clamp((*given)[item] < 0 ? (*given)[item] + size.size() : (*given)[item], low, high);
    };
    const auto first = bound("begin_mask", begins_, step > 0 ? low : high),
               end = bound("end_mask", ends_, step > 0 ? high : low);
    if (!first || !end) return Taken();
    if (step > 0 ? *first >= *end : *first <= *end) return Taken{.count = 0};
    const int64_t count = (*end - *first - (step > 0 ? 1 : -1)) / step + 1;
    return Taken{*first, count > 1 ? step : 1, count};
  }

 private:
  const NodeContext& c_;
  std::optional<Ints> begins_, ends_, steps_;
};

absl::StatusOr<Selection> Resolve(const NodeContext& c, const Shape& input, int64_t count) {
  const Items items(c);
  HR_REQUIRE(std::popcount(static_cast<uint64_t>(c.attr<int64_t>("ellipsis_mask"))) <= 1,
             "there is more than one ellipsis");
  int64_t spare = input.rank();  // the axes that the ellipsis stands for
  for (int64_t i = 0; i < count; ++i) spare -= items.Has("ellipsis_mask", i) || items.Has("new_axis_mask", i) ? 0 : 1;
  HR_REQUIRE(spare >= 0, "too many indices for a tensor of shape ", input);

  Selection selection;
  const auto take = [&](Taken taken, bool keep_axis) {
    if (keep_axis) selection.sources.push_back(std::ssize(selection.axes));
    if (keep_axis) selection.output.Append(taken.count);
    selection.axes.push_back(taken);
  };
  const auto next = [&] { return input.dim(std::ssize(selection.axes)); };
  for (int64_t i = 0; i <= count; ++i) {
    if (i == count || items.Has("ellipsis_mask", i)) {
      for (; spare > 0; --spare) take({.count = next()}, true);
    } else if (items.Has("new_axis_mask", i)) {
      selection.sources.push_back(-1);
      selection.output.Append(1);
    } else {
      const bool single = items.Has("shrink_axis_mask", i);
      HR_ASSIGN_OR_RETURN(const Taken taken, single ? items.Index(i, next()) : items.Range(i, next()));
      take(taken, !single);
    }
  }
  return selection;
}

absl::StatusOr<Shape> SlicedShape(ShapeContext& c, const Shape& whole) {
  for (int i = 1; i < 4; ++i) HR_RETURN_IF_ERROR(c.RequireRank(i, 1));
  HR_ASSIGN_OR_RETURN(const Shape items, CommonShape(c, 1, 4));
  if (!whole.has_rank() || !items.known()) return Shape::Unknown();
  HR_REQUIRE(items[0] <= 2 * Shape::kMaxRank, "too many indices for a tensor of shape ", whole);
  HR_ASSIGN_OR_RETURN(const Selection selection, Resolve(c, whole, items[0]));
  return selection.output;
}

// Where the slice lies within the whole.
struct Location {
  Ints sizes;
  Strided place;
};

absl::StatusOr<Location> Locate(const NodeContext& c, const Shape& whole) {
  HR_ASSIGN_OR_RETURN(const Selection selection, Resolve(c, whole, c.input(1)[0]));
  Location slice = {.place = {Strides(whole)}};
  for (int axis = 0; const Taken& taken : selection.axes) {
    slice.place.offset += taken.first * slice.place.strides[axis];
    slice.place.strides[axis++] *= taken.step;
    slice.sizes.push_back(taken.count.size());
  }
  return slice;
}

absl::StatusOr<Kernel> PrepareStridedSlice(PrepareContext& c) {
  HR_ASSIGN_OR_RETURN(const Location slice, Locate(c, c.input(0)));
  return Copies(c).Gather(0, 0, slice.sizes, slice.place).Finish();
}

std::optional<Ints> UnturnedAxis(const NodeContext& c, int axis) {
  const Selection selection = Resolve(c, c.input(0), c.input(1)[0]).value();
  const int64_t source = selection.sources[axis];
  if (source < 0 || selection.axes[source].step != 1) return std::nullopt;
  return Ints{source, -1, kSpellsShape, -1};
}

void HasMasks(Op& op) {
  op.Type("Index", kIndexTypes | DTypeSet{kInt16});
  for (const char* mask : {"begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"})
    op.Optional(mask, int64_t{0});
}

Attrs MasksOf(const Node& node) {
  return AttrsNamed(node, {"begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask"});
}

Grads StridedSliceGradient(const GradContext& g) {
  const DType index = g.input(1).dtype() == kInt64 ? kInt64 : kInt32;
  Values inputs = {Cast(ShapeOf(g.input(0)), index)};
  for (int i = 1; i < 4; ++i) inputs.push_back(Cast(g.input(i), index));
  return {Build("StridedSliceGrad", {inputs, {g.dy()}}, MasksOf(g.node()))};
}

const RegisteredOp kStridedSlice = Op("StridedSlice", "input: T, begin: Index, end: Index, strides: Index -> output: T")
                                       .With(HasMasks)
                                       .DecidedBy({"begin", "end", "strides"})
                                       .With(Rearranges)
                                       .With(IndependentAlong(UnturnedAxis))
                                       .ShapeRule([](ShapeContext& c) { return SlicedShape(c, c.input(0)); })
                                       .With(RunsOnGpu)
                                       .Cpu(PrepareStridedSlice)
                                       .Gradient(StridedSliceGradient);

absl::StatusOr<Shape> UnslicedShape(ShapeContext& c) {
  HR_ASSIGN_OR_RETURN(Shape whole, c.SpelledShape(0));
  HR_ASSIGN_OR_RETURN(const Shape slice, SlicedShape(c, whole));
  HR_REQUIRE(slice.CouldBe(c.input(4)), "'dy' has shape ", c.input(4), ", but the slice has shape ", slice);
  return whole;
}

absl::StatusOr<Kernel> PrepareStridedSliceGrad(PrepareContext& c) {
  HR_ASSIGN_OR_RETURN(const Location slice, Locate(c, c.output()));
  Copies copies(c);
  const int64_t count = c.output().num_elements();
  if (c.input(4).num_elements() < count) copies.Add(Copies::kZero, 0, {count}, {{0}}, {{1}});
  return copies.Add(4, 0, slice.sizes, {Strides(Shape(slice.sizes))}, slice.place).Finish();
}

const RegisteredOp kStridedSliceGrad =
    Op("StridedSliceGrad", "shape: Index, begin: Index, end: Index, strides: Index, dy: T -> output: T")
        .With(HasMasks)
        .DecidedBy({"shape", "begin", "end", "strides"})
        .ShapeRule(UnslicedShape)
        .With(RunsOnGpu)
        .Cpu(PrepareStridedSliceGrad)
        .Gradient([](const GradContext& g) {
          return Grads{
              {}, {}, {}, {}, Build("StridedSlice", {g.dy(), g.input(1), g.input(2), g.input(3)}, MasksOf(g.node()))};
        });

}  // namespace
}  // namespace hr::ops
