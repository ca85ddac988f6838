// The derivatives of the logarithm of the gamma function.
#include <unsupported/Eigen/SpecialFunctions>

#include "core/dispatch.h"
#include "ops/calculus.h"
#include "ops/elementwise.h"

namespace hr::ops {
namespace {

// Eigen steps from a negative x up to the positive ones, one at a time.
constexpr double kLowestArgument = -1e5;

double Polygamma(double order, double x) {
  if (order != 0 && x < kLowestArgument) return std::numeric_limits<double>::quiet_NaN();
  return Eigen::numext::polygamma(order, x);
}

const RegisteredOp kPolygamma =
    Op("Polygamma", "a: T, x: T -> z: T")
        .Type("T", kFloats)
        .ShapeRule(BroadcastInputs)
        .HalvesInFloat()
        .Cpu([](PrepareContext& c) {
          return Dispatch<FloatTypes>(c.output_type(), [&]<class T>() {
            return BroadcastingKernel<2>(c, [](RunContext& run, const auto& at, int64_t i) {
              run.output<T>()[i] =
                  static_cast<T>(Polygamma(run.input<T>(0)[at.offset(0)], run.input<T>(1)[at.offset(1)]));
            });
          });
        })
        .Gradient([](const GradContext& g) {
          return Grads{{}, BackToInput(g, 1, g.dy() * Build("Polygamma", {g.input(0) + 1, g.input(1)}))};
        });

const RegisteredOp kDigamma =
    Op("Digamma", "x: T -> y: T")
        .Type("T", kFloats)
        .ShapeRule(SameAsInput)
        .Lower([](Rewrite& r) { return Values{Build("Polygamma", {0, r.input(0)})}; })
        .Gradient([](const GradContext& g) { return Grads{g.dy() * Build("Polygamma", {1, g.input(0)})}; });

}  // namespace
}  // namespace hr::ops
