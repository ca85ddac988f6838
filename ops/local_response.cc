// Local response normalisation: x / (bias + alpha * energy) ^ beta, where the energy is that of the nearby channels.
#include <algorithm>
#include <limits>

#include "ops/common.h"
#include "ops/same_shapes.h"

namespace hr::ops {
namespace {

// The sum of squares over each channel's neighbours.
absl::StatusOr<Kernel> PrepareLocalEnergy(PrepareContext& c) {
  const int64_t channels = c.input(0)[-1], pixels = c.input(0).num_elements() / channels;
  const int64_t radius = std::min(c.attr<int64_t>("depth_radius"), channels - 1);
  return [=](RunContext& run) {
    run.ParallelFor(pixels, (2 * radius + 1) * (4 + channels / 3), [&](int64_t begin, int64_t end, int) {
      for (int64_t pixel = begin; pixel < end; ++pixel) {
        const float* x = run.input<float>(0) + pixel * channels;
        float* sums = run.output<float>() + pixel * channels;
        std::fill_n(sums, channels, 0.0f);
        for (int64_t shift = -radius; shift <= radius; ++shift) {
          const int64_t last = std::min(channels, channels - shift);
          for (int64_t i = std::max<int64_t>(0, -shift); i < last; ++i) sums[i] += x[i + shift] * x[i + shift];
        }
      }
    });
    return absl::OkStatus();
  };
}

absl::StatusOr<Shape> LrnShape(ShapeContext& c) {
  HR_REQUIRE(c.attr<int64_t>("depth_radius") >= 0, "attr 'depth_radius' is negative");
  for (int i = 0; i < c.num_inputs(); ++i) HR_RETURN_IF_ERROR(c.RequireRank(i, 4));
  HR_ASSIGN_OR_RETURN(const Shape shape, CommonShape(c, 0, c.num_inputs()));
  return shape.has_rank() ? shape : Shape::OfRank(4);
}

const RegisteredOp kLocalEnergy = Op("_LocalEnergy", "input: float32 -> output: float32")
                                      .Required<int64_t>("depth_radius")
                                      .With(IndependentRows)
                                      .ShapeRule(LrnShape)
                                      .Cpu(PrepareLocalEnergy);

Op LocalResponse(std::string_view name, std::string_view signature) {
  return Op(name, signature)
      .Type("T", kHalves | DTypeSet{kFloat}, kFloat)
      .Optional("depth_radius", int64_t{5})
      .Optional("bias", 1.0f)
      .Optional("alpha", 1.0f)
      .Optional("beta", 0.5f)
      .ShapeRule(LrnShape)
      .HalvesInFloat();
}

Value Base(const Rewrite& r, Value energy) { return energy * r.attr<float>("alpha") + r.attr<float>("bias"); }
Value Factor(const Rewrite& r, Value base) { return Exp(Log(base) * -r.attr<float>("beta")); }

const RegisteredOp kLrn =
    LocalResponse("LRN", "input: T -> output: T")
        .Lower([](Rewrite& r) {
          const Value energy = Build("_LocalEnergy", {r.input(0)}, {{"depth_radius", r.attr<int64_t>("depth_radius")}});
          return Values{r.input(0) * Factor(r, Base(r, energy))};
        })
        .Gradient([](const GradContext& g) {
          Attrs attrs;
          for (const char* name : {"depth_radius", "bias", "alpha", "beta"}) attrs[name] = *g.node().FindAttr(name);
          return Grads{Build("LRNGrad", {g.dy(), g.input(0), g.output()}, std::move(attrs))};
        });

// It sums over neighbours by a product with a band of ones, which can be differentiated again.
const RegisteredOp kLrnGrad =
    LocalResponse("LRNGrad", "input_grads: T, input_image: T, output_image: T -> output: T").Lower([](Rewrite& r) {
      const Values inputs = WithSameShapes(r.node().inputs());
      const Value dy = inputs[0], x = inputs[1], y = inputs[2];
      const int64_t radius = std::min<int64_t>(r.attr<int64_t>("depth_radius"), std::numeric_limits<int32_t>::max());
      const Value channels = Build("Range", {0, At(ShapeOf(x), -1), 1});
      const Value band = Cast(Abs(ExpandDims(channels, 1) - channels) <= radius, kFloat);
      const Value base = Base(r, MatMul(Square(x), band));
      const double weight = 2.0 * r.attr<float>("alpha") * r.attr<float>("beta");
      return Values{dy * Factor(r, base) - MatMul(dy * y / base, band) * x * weight};
    });

}  // namespace
}  // namespace hr::ops
