// Conversion between element types.
#include <bit>
#include <cmath>

#include "core/dispatch.h"
#include "core/quantized.h"
#include "ops/common.h"

namespace hr::ops {
namespace {

int FractionBits(DType dtype) { return dtype == kDouble ? 52 : dtype == kFloat ? 23 : dtype == kHalf ? 10 : 7; }

// With the Truncate attr, a float loses the bits that the narrower type lacks, and is not rounded.
bool Truncates(const Node& node) {
  const DType from = node.inputs()[0].dtype(), to = node.output().dtype();
  return node.attr<bool>("Truncate") && (from == kFloat || from == kDouble) && kFloats.contains(to) &&
         FractionBits(to) < FractionBits(from);
}

absl::StatusOr<Kernel> PrepareClearLowBits(PrepareContext& c) {
  return Dispatch<FloatTypes>(c.output_type(), [&]<class T>() -> Kernel {
    using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
    return [count = c.output().num_elements(), mask = ~Bits{0} << c.attr<int64_t>("bits")](RunContext& run) {
      std::transform(run.input<T>(0), run.input<T>(0) + count, run.output<T>(),
                     [mask](T x) { return std::isnan(x) ? x : std::bit_cast<T>(std::bit_cast<Bits>(x) & mask); });
      return absl::OkStatus();
    };
  });
}

const RegisteredOp kClearLowBits =
    Op("_ClearLowBits", "x: T -> y: T").Required<int64_t>("bits").ShapeRule(SameAsInput).Cpu(PrepareClearLowBits);

Values TruncateAndCast(Rewrite& r) {
  const DType dtype = r.node().output().dtype();
  const int64_t bits = FractionBits(r.input(0).dtype()) - FractionBits(dtype);
  return {r.Add("Cast", {r.Add("_ClearLowBits", {r.input(0)}, {{"bits", bits}})}, {{"DstT", dtype}})};
}

bool TouchesQuantized(const Node& node) {
  return kQuantized.contains(node.inputs()[0].dtype()) || kQuantized.contains(node.output().dtype());
}

// A code counts as the integer that it is.
Values CastAsPlain(Rewrite& r) {
  const auto renamed = [](Value x, DType dtype) {
    return x.dtype() == dtype ? x : Build("Bitcast", {x}, {{"type", dtype}});
  };
  const DType dtype = r.node().output().dtype();
  return {renamed(Cast(renamed(r.input(0), PlainType(r.input(0).dtype())), PlainType(dtype)), dtype)};
}

// A pointwise result is converted to its op's output type anyway.
const RegisteredOp kCast =
    Op("Cast", "x: SrcT -> y: DstT")
        .Optional("Truncate", false)
        .With(Rearranges)  // between index types, which is where that trait is used
        .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
          HR_REQUIRE((c.input_type(0) == kString) == (c.output_type() == kString), "cannot cast ", c.input_type(0),
                     " to ", c.output_type());
          return c.input(0);
        })
        .LowerIf([](const Node& node) { return node.inputs()[0].dtype() == node.output().dtype(); },
                 [](Rewrite& r) { return Values{r.input(0)}; })
        .LowerIf(TouchesQuantized, CastAsPlain)
        .LowerIf(Truncates, TruncateAndCast)
        .Gradient([](const GradContext& g) {
          Grad grad = g.grad();
          grad.values = Cast(grad.values, g.input(0).dtype());
          return Grads{grad};
        })
        .Pointwise([](Expr x) { return x; });

}  // namespace
}  // namespace hr::ops
