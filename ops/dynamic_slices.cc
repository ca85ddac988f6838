// The slices of XLA, whose start is moved until they fit. Text generators keep their caches with them.
#include "ops/composite.h"

namespace hr::ops {
namespace {

Value SizesOf(Value x, DType dtype) { return Build("Shape", {x}, {{"out_type", dtype}}); }
Value Fitted(Value start, Value room) { return Maximum(Minimum(start, room), 0); }

// Checks that `part` fits in input 0, and that `start` has a number for each axis.
absl::Status CheckFits(const ShapeContext& c, const Shape& part, int start) {
  HR_ASSIGN_OR_RETURN(const Shape whole, OnePerAxis(c, start));
  if (!whole.has_rank() || !part.has_rank()) return absl::OkStatus();
  bool fits = whole.rank() == part.rank();
  for (int axis = 0; fits && axis < whole.rank(); ++axis) {
    fits = !Dim(whole[axis]).known() || part.sizes()[axis] <= whole.sizes()[axis];
  }
  HR_REQUIRE(fits, "a slice of shape ", part, " does not fit in shape ", whole);
  return absl::OkStatus();
}

const CompositeOp kDynamicSlice(Op("XlaDynamicSlice",
                                   "input: T, start_indices: Tindices, size_indices: Tindices -> output: T")
                                    .Type("Tindices", kIndexTypes)
                                    .DecidedBy({"size_indices"})
                                    .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
                                      HR_RETURN_IF_ERROR(c.RequireRank(2, 1));
                                      HR_ASSIGN_OR_RETURN(Shape part, c.SpelledShape(2));
                                      HR_RETURN_IF_ERROR(CheckFits(c, part, 1));
                                      return part;
                                    }),
                                [](const Composition& c) {
                                  const Value sizes = c.input(2), room = SizesOf(c.input(0), sizes.dtype()) - sizes;
                                  return Values{Build("Slice", {c.input(0), Fitted(c.input(1), room), sizes})};
                                });

const CompositeOp kDynamicUpdateSlice(Op("XlaDynamicUpdateSlice", "input: T, update: T, indices: Tindices -> output: T")
                                          .Type("Tindices", kIndexTypes)
                                          .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
                                            HR_RETURN_IF_ERROR(CheckFits(c, c.input(1), 2));
                                            return c.input(0);
                                          }),
                                      [](const Composition& c) {
                                        const Value update = c.input(1), sizes = SizesOf(update, c.input(2).dtype());
                                        const Value room = SizesOf(c.input(0), sizes.dtype()) - sizes,
                                                    start = Fitted(c.input(2), room);
                                        const Value paddings = Stack({start, room - start}, 1);
                                        const Value inside =
                                            Build("Pad", {Build("Fill", {sizes, Tensor::Scalar(true)}), paddings});
                                        return Values{Select(inside, Build("Pad", {update, paddings}), c.input(0))};
                                      });

}  // namespace
}  // namespace hr::ops
