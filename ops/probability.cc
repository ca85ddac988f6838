// The special functions behind the cumulative distributions: the incomplete gamma and beta functions, and the inverse
// of the error function. All are computed in double precision.
#include <cmath>
#include <numbers>
#include <unsupported/Eigen/SpecialFunctions>

#include "ops/calculus.h"
#include "ops/special.h"

namespace hr::ops {
namespace {

double LowerGamma(double a, double x) { return Eigen::numext::igamma(a, x); }
double UpperGamma(double a, double x) { return Eigen::numext::igammac(a, x); }
double LowerGammaByShape(double a, double x) { return Eigen::numext::igamma_der_a(a, x); }
double SampleByShape(double alpha, double sample) { return Eigen::numext::gamma_sample_der_alpha(alpha, sample); }
double IncompleteBeta(double a, double b, double x) { return Eigen::numext::betainc(a, b, x); }
double NormalQuantile(double p) { return Eigen::numext::ndtri(p); }

double InverseErf(double x) {
  const double y = std::copysign(NormalQuantile((1 - std::abs(x)) / 2) / std::numbers::sqrt2, x);
  // Subtracting a small x from 1 loses its digits. A step of Newton's method brings them back.
  return std::abs(x) < 0.5 ? y - (std::erf(y) - x) * std::exp(y * y) / (2 * std::numbers::inv_sqrtpi) : y;
}

Value Lgamma(Value x) { return Build("Lgamma", {x}); }

Grads LowerGammaGradient(const GradContext& g, Value dy) {
  const Value a = g.input(0), x = g.input(1);
  const Value density = Exp(Build("Xlogy", {a - 1, x}) - x - Lgamma(a));
  return {BackToInput(g, 0, dy * Build("IgammaGradA", {a, x})), BackToInput(g, 1, dy * density)};
}

Grads OnlyOnce(const GradContext&) {
  const Value fault = Fault(absl::NotFoundError("there is no second derivative by a gamma distribution's shape"));
  return {fault, fault};
}

const RegisteredOp kIgamma = Special("Igamma", "a: T, x: T -> z: T", LowerGamma).Gradient([](const GradContext& g) {
  return LowerGammaGradient(g, g.dy());
});

const RegisteredOp kIgammac = Special("Igammac", "a: T, x: T -> z: T", UpperGamma).Gradient([](const GradContext& g) {
  return LowerGammaGradient(g, -g.dy());
});

const RegisteredOp kIgammaGradA = Special("IgammaGradA", "a: T, x: T -> z: T", LowerGammaByShape).Gradient(OnlyOnce);

// How far a sample moves with `alpha`, if its quantile stays the same.
const RegisteredOp kRandomGammaGrad =
    Special("RandomGammaGrad", "alpha: T, sample: T -> output: T", SampleByShape).Gradient(OnlyOnce);

const RegisteredOp kBetainc =
    Special("Betainc", "a: T, b: T, x: T -> z: T", IncompleteBeta).Gradient([](const GradContext& g) {
      const Value a = g.input(0), b = g.input(1), x = g.input(2);
      const Value log_beta = Lgamma(a) + Lgamma(b) - Lgamma(a + b);
      const Value density = Exp(Build("Xlogy", {a - 1, x}) + Build("Xlogy", {b - 1, 1 - x}) - log_beta);
      return Grads{{}, {}, BackToInput(g, 2, g.dy() * density)};
    });

const RegisteredOp kNdtri = Special("Ndtri", "x: T -> y: T", NormalQuantile).Gradient([](const GradContext& g) {
  return Grads{g.dy() * Exp(Square(g.output(0)) / 2) * std::sqrt(2 * std::numbers::pi)};
});

const RegisteredOp kErfinv = Special("Erfinv", "x: T -> y: T", InverseErf).Gradient([](const GradContext& g) {
  return Grads{g.dy() * Exp(Square(g.output(0))) / (2 * std::numbers::inv_sqrtpi)};
});

}  // namespace
}  // namespace hr::ops
