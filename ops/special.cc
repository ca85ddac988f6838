// The derivatives of the logarithm of the gamma function, the zeta function, and the modified Bessel functions.
#include <limits>
#include <string_view>
#include <unsupported/Eigen/SpecialFunctions>

#include "ops/calculus.h"
#include "ops/special.h"

namespace hr::ops {
namespace {

// Eigen steps from a negative x up to the positive ones, one at a time.
constexpr double kLowestArgument = -1e5;

double Polygamma(double order, double x) {
  if (order != 0 && x < kLowestArgument) return std::numeric_limits<double>::quiet_NaN();
  return Eigen::numext::polygamma(order, x);
}

const RegisteredOp kPolygamma =
    Special("Polygamma", "a: T, x: T -> z: T", Polygamma).Gradient([](const GradContext& g) {
      return Grads{{}, BackToInput(g, 1, g.dy() * Build("Polygamma", {g.input(0) + 1, g.input(1)}))};
    });

double Zeta(double x, double q) {
  return q < kLowestArgument ? std::numeric_limits<double>::quiet_NaN() : Eigen::numext::zeta(x, q);
}

const RegisteredOp kZeta = Special("Zeta", "x: T, q: T -> z: T", Zeta).Gradient([](const GradContext& g) {
  return Grads{{}, BackToInput(g, 1, -g.dy() * g.input(0) * Build("Zeta", {g.input(0) + 1, g.input(1)}))};
});

const RegisteredOp kDigamma =
    Op("Digamma", "x: T -> y: T")
        .Type("T", kFloats)
        .ShapeRule(SameAsInput)
        .Lower([](Rewrite& r) { return Values{Build("Polygamma", {0, r.input(0)})}; })
        .Gradient([](const GradContext& g) { return Grads{g.dy() * Build("Polygamma", {1, g.input(0)})}; });

// `slope` takes the argument and the result.
Op Bessel(std::string_view name, double (*function)(double), Value (*slope)(Value x, Value y)) {
  return Special(name, "x: T -> y: T", function).Gradient([slope](const GradContext& g) {
    return Grads{g.dy() * slope(g.input(0), g.output())};
  });
}

// For a function of order 1, which is x / 2 near 0.
Value OverArgument(Value x, Value y) { return Select(Equal(x, 0), 0.5, y / Select(Equal(x, 0), 1, x)); }

// Those whose names end in "e" are scaled by exp(-|x|).
const RegisteredOp kBessels[] = {
    Bessel(
        "BesselI0", [](double x) { return Eigen::numext::bessel_i0(x); },
        [](Value x, Value) { return Build("BesselI1", {x}); }),
    Bessel(
        "BesselI1", [](double x) { return Eigen::numext::bessel_i1(x); },
        [](Value x, Value y) { return Build("BesselI0", {x}) - OverArgument(x, y); }),
    Bessel(
        "BesselI0e", [](double x) { return Eigen::numext::bessel_i0e(x); },
        [](Value x, Value y) { return Build("BesselI1e", {x}) - Sign(x) * y; }),
    Bessel(
        "BesselI1e", [](double x) { return Eigen::numext::bessel_i1e(x); },
        [](Value x, Value y) { return Build("BesselI0e", {x}) - OverArgument(x, y) - Sign(x) * y; }),
};

}  // namespace
}  // namespace hr::ops
