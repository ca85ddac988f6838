// Ops that put a border around a tensor.
#include "ops/common.h"
#include "ops/cpu/copy.h"

namespace hr::ops {
namespace {

absl::StatusOr<Shape> PadShape(ShapeContext& c) {
  HR_ASSIGN_OR_RETURN(Shape shape, OnePerAxis(c, 1, {2}));
  if (c.num_inputs() > 2) HR_RETURN_IF_ERROR(c.RequireRank(2, 0));
  const std::optional<Ints> paddings = c.ints(1);
  if (!paddings) return Shape::OfRank(shape.rank());
  for (int i = 0; const int64_t padding : *paddings) {
    HR_REQUIRE(padding >= 0, "a padding is negative: ", c.value(1)->Preview());
    shape.Set(i / 2, shape.dim(i / 2) + padding);
    ++i;
  }
  return shape;
}

// Copies the input to the middle, then calls `border(copies, sizes, to, axis, after)` for the strips before and after
// it on each axis, innermost first. Each strip spans all that has been written so far.
template <class Border>
Kernel PadWith(PrepareContext& c, Border border) {
  const Ints paddings = KnownInts(c, 1);
  cpu::Copies copies(c);
  if (c.output() == c.input(0)) return copies.Gather(0, 0, {c.output().num_elements()}, {{1}}).Finish();
  Ints sizes = c.input(0).sizes();
  cpu::Strided to = {Strides(c.output())};
  for (int axis = 0; axis < sizes.size(); ++axis) to.offset += paddings[2 * axis] * to.strides[axis];
  copies.Add(0, 0, sizes, {Strides(c.input(0))}, to);
  for (int axis = c.output().rank() - 1; axis >= 0; --axis) {
    const int64_t stride = to.strides[axis], length = sizes[axis];
    sizes[axis] = paddings[2 * axis + 1];
    border(copies, sizes, cpu::Strided{to.strides, to.offset + length * stride}, axis, true);
    sizes[axis] = paddings[2 * axis];
    to.offset -= sizes[axis] * stride;
    border(copies, sizes, to, axis, false);
    sizes[axis] = c.output()[axis];
  }
  return copies.Finish();
}

absl::StatusOr<Kernel> PreparePad(PrepareContext& c) {
  return PadWith(c, [&](cpu::Copies& copies, const Ints& sizes, const cpu::Strided& to, int, bool) {
    copies.Add(c.num_inputs() > 2 ? 2 : cpu::Copies::kZero, 0, sizes, {Ints(sizes.size(), 0)}, to);
  });
}

Op Padding(std::string_view name, std::string_view signature) {
  return Op(name, signature).Type("Tpaddings", kIndexTypes, kInt32).DecidedBy({"paddings"}).With(Rearranges);
}

const RegisteredOp kPad =
    Padding("Pad", "input: T, paddings: Tpaddings -> output: T").ShapeRule(PadShape).Cpu(PreparePad);
const RegisteredOp kPadV2 = Padding("PadV2", "input: T, paddings: Tpaddings, constant_values: T -> output: T")
                                .ShapeRule(PadShape)
                                .Cpu(PreparePad);

// REFLECT leaves the edge itself out of the mirror image.
int SkippedEdge(const NodeContext& c) { return c.attr<std::string>("mode") == "REFLECT" ? 1 : 0; }

absl::StatusOr<Shape> MirrorPadShape(ShapeContext& c) {
  HR_ASSIGN_OR_RETURN(Shape shape, PadShape(c));
  for (int i = 0; const int64_t padding : c.ints(1).value_or(Ints())) {
    const Dim size = c.input(0).dim(i++ / 2);
    HR_REQUIRE(padding == 0 || !size.known() || padding <= size.size() - SkippedEdge(c), "cannot mirror ", padding,
               " elements of an axis of size ", size, " in mode ", c.attr<std::string>("mode"));
  }
  return shape;
}

absl::StatusOr<Kernel> PrepareMirrorPad(PrepareContext& c) {
  return PadWith(c, [&](cpu::Copies& copies, const Ints& sizes, const cpu::Strided& to, int axis, bool after) {
    cpu::Strided from = to;
    from.offset += (after ? -1 - SkippedEdge(c) : 2 * sizes[axis] - 1 + SkippedEdge(c)) * to.strides[axis];
    from.strides[axis] = -to.strides[axis];
    copies.Add(cpu::Copies::kOwnOutput, 0, sizes, from, to);
  });
}

const RegisteredOp kMirrorPad = Padding("MirrorPad", "input: T, paddings: Tpaddings -> output: T")
                                    .Choice("mode", {"REFLECT", "SYMMETRIC"})
                                    .ShapeRule(MirrorPadShape)
                                    .Cpu(PrepareMirrorPad);

}  // namespace
}  // namespace hr::ops
