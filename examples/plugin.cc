// A plugin with two custom ops: one is a pointwise expression, and one has a kernel of its own.
#include "headrace.h"

HR_PLUGIN();

namespace {

const hr::RegisteredOp kSwish =
    hr::Op("Swish", "x: T -> y: T").Type("T", hr::kFloats).Pointwise([](hr::Expr x) { return x * Sigmoid(x); });

absl::StatusOr<hr::Shape> DifferencesShape(hr::ShapeContext& c) {
  HR_ASSIGN_OR_RETURN(const hr::Shape x, c.WithRank(0, 1));
  const int64_t lag = c.attr<int64_t>("lag");
  HR_REQUIRE(lag > 0 && (!x.known() || lag <= x[0]), "a lag of ", lag, " does not fit shape ", x);
  return hr::Shape({x.known() ? x[0] - lag : hr::Dim()});
}

absl::StatusOr<hr::Kernel> PrepareDifferences(hr::PrepareContext& c) {
  return [count = c.output()[0], lag = c.attr<int64_t>("lag")](hr::RunContext& run) {
    const float* x = run.input<float>(0);
    run.ParallelFor(count, /*cost=*/1, [&](int64_t begin, int64_t end, int) {
      for (int64_t i = begin; i < end; ++i) run.output<float>()[i] = x[i + lag] - x[i];
    });
    return absl::OkStatus();
  };
}

const hr::RegisteredOp kDifferences = hr::Op("Differences", "x: float32 -> y: float32")
                                          .Optional("lag", int64_t{1})
                                          .ShapeRule(DifferencesShape)
                                          .Cpu(PrepareDifferences);

}  // namespace
