// ExtractImagePatches: what each window of a convolution would see, laid out along the channels.
#include <algorithm>

#include "core/memory.h"
#include "ops/common.h"
#include "ops/copies.h"
#include "ops/shape_math.h"

namespace hr::ops {
namespace {

// The windows along one axis.
struct Windows {
  Windows(const NodeContext& c, int axis, Dim length)
      : size(c.attr<Ints>("ksizes")[axis]), stride(c.attr<Ints>("strides")[axis]), rate(c.attr<Ints>("rates")[axis]) {
    if (!length.known()) return;
    const int64_t span = (size - 1) * rate + 1;
    const bool same = c.attr<std::string>("padding") == "SAME";
    count = same ? CeilDiv(length.size(), stride) : (length.size() - span + stride) / stride;
    fits = count >= 0;
    before = same ? std::max<int64_t>(0, (count - 1) * stride + span - length.size()) / 2 : 0;
  }

  int64_t size, stride, rate;
  int64_t count = -1;
  int64_t before = 0;  // the padding
  bool fits = true;
};

absl::StatusOr<Shape> PatchesShape(ShapeContext& c) {
  HR_ASSIGN_OR_RETURN(Shape shape, c.WithRank(0, 4));
  for (const char* name : {"ksizes", "strides", "rates"}) {
    const Ints& list = c.attr<Ints>(name);
    HR_REQUIRE(list.size() == 4 && list[0] == 1 && list[3] == 1 && std::ranges::min(list) > 0 &&
                   std::ranges::max(list) < 1 << 30,
               "attr '", name, "' must be [1, rows, columns, 1], with positive numbers");
  }
  for (const int axis : {1, 2}) {
    const Windows windows(c, axis, shape.dim(axis));
    HR_REQUIRE(windows.fits, "the patches are too large for images of shape ", c.input(0));
    shape.Set(axis, windows.count).Set(3, shape.dim(3) * windows.size);
  }
  return shape;
}

// Each place within a patch is one strided copy.
absl::StatusOr<Kernel> PreparePatches(PrepareContext& c) {
  const Shape& images = c.input(0);
  const Windows down(c, 1, images[1]), across(c, 2, images[2]);
  Copies copies(c);
  if (c.attr<std::string>("padding") == "SAME") copies.Add(Copies::kZero, 0, {c.output().num_elements()}, {{0}}, {{1}});
  for (int64_t place = 0; place < down.size * across.size; ++place) {
    Ints sizes = images.sizes();
    Strided from = {Strides(images)}, to = {Strides(c.output()), place * images[3]};
    for (const int axis : {1, 2}) {
      const Windows& windows = axis == 1 ? down : across;
      const int64_t shift = (axis == 1 ? place / across.size : place % across.size) * windows.rate - windows.before;
      const int64_t first = std::max<int64_t>(0, CeilDiv(-shift, windows.stride));
      const int64_t end = std::min(windows.count, CeilDiv(images[axis] - shift, windows.stride));
      sizes[axis] = std::max<int64_t>(0, end - first);
      from.offset += (first * windows.stride + shift) * from.strides[axis];
      from.strides[axis] *= windows.stride;
      to.offset += first * to.strides[axis];
    }
    copies.Add(0, 0, sizes, from, to);
  }
  return copies.Finish();
}

// The patches of an image of pixel numbers say where each part of dy belongs. Padding gets -1, which the sum drops.
Grads PatchesGradient(const GradContext& g) {
  const Value shape = ShapeOf(g.input(0)), batch = At(shape, 0), channels = At(shape, 3);
  const Value plane = Concat({{1}, Between(shape, 1, 3), {1}}, 0);
  const Attrs attrs = AttrsNamed(g.node(), {"ksizes", "strides", "rates", "padding"});
  const Value pixels = Flat(Build("ExtractImagePatches", {Places(plane) + 1}, attrs)) - 1;
  const Value parts = Transpose(Reshape(g.dy(), Stack({batch, Build("Size", {pixels}), channels})), {1, 0, 2});
  return {Reshape(Transpose(Build("UnsortedSegmentSum", {parts, pixels, Product(plane)}), {1, 0, 2}), shape)};
}

const RegisteredOp kExtractImagePatches = Op("ExtractImagePatches", "images: T -> patches: T")
                                              .Type("T", kNumbers | DTypeSet{kBool})
                                              .Required<Ints>("ksizes")
                                              .Required<Ints>("strides")
                                              .Required<Ints>("rates")
                                              .Choice("padding", {"SAME", "VALID"})
                                              .ShapeRule(PatchesShape)
                                              .With(RunsOnGpu)
                                              .Cpu(PreparePatches)
                                              .Gradient(PatchesGradient);

}  // namespace
}  // namespace hr::ops
