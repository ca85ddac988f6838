// Pooling.
#include "ops/window.h"

namespace hr::ops {
namespace {

absl::StatusOr<Windowed> SlidePool(const Node& node, const Shape& image) {
  HR_ASSIGN_OR_RETURN(const Shape window, SpatialAttr(node, "ksize", image.rank()));
  return SlideWindow(node, image, window);
}

Op Pool(std::string_view name, std::string_view signature, int spatial_axes, bool average) {
  return Op(name, signature)
      .Type("T", average ? kFloats : kReals, kFloat)
      .Required<Ints>("ksize")
      .With([&](Op& op) { DeclareWindow(op, spatial_axes); })
      .ShapeRule([spatial_axes](ShapeContext& c) -> absl::StatusOr<Shape> {
        HR_ASSIGN_OR_RETURN(const Shape image, c.WithRank(0, spatial_axes + 2));
        HR_ASSIGN_OR_RETURN(const Windowed result, SlidePool(c.node(), image));
        return result.output;
      })
      .With(TransposesChannelsFirst)
      .HalvesInFloat()
      .Cpu([average](PrepareContext& c) {
        return cpu::PreparePool(c, SlidePool(c.node(), c.input(0)).value().sliding, average);
      });
}

const RegisteredOp kPools[] = {
    Pool("MaxPool", "input: T -> output: T", 2, false),
    Pool("AvgPool", "value: T -> output: T", 2, true),
    Pool("MaxPool3D", "input: T -> output: T", 3, false),
    Pool("AvgPool3D", "input: T -> output: T", 3, true),
};

}  // namespace
}  // namespace hr::ops
