// What the executor costs: chains of steps so small that their arithmetic hardly counts, on both paths.
#include "bench/support.h"

namespace hr::bench {
namespace {

constexpr int kSteps = 1000;

// `link` adds two steps that cannot be fused with each other or with their neighbours.
void SmallSteps(benchmark::State& state, Value (*link)(Model&, Value)) {
  Model model({2, 8});
  Value x = model.input();
  for (int i = 0; i < kSteps; i += 2) x = link(model, x);
  model.Time(state, x, {.optimize = state.range(0) != 0});
  state.counters["per_step"] = {kSteps, benchmark::Counter::kIsIterationInvariantRate | benchmark::Counter::kInvert};
}

Value Reversed(Model& model, Value x) {
  return model.Node("ReverseV2", {x, model.Const(Tensor::Of<int32_t>({1}, {0}))});
}

Value AddAndReverse(Model& model, Value x) {
  return Reversed(model, model.Node("AddV2", {x, model.Const(Random({2, 8}))}));
}

Value MeanAndSubtract(Model& model, Value x) {
  return model.Node("Sub", {x, model.Node("Mean", {x, model.Const(Tensor::Of<int32_t>({2}, {0, 1}))})});
}

Value MultiplyAndReverse(Model& model, Value x) {
  return Reversed(model, model.Node("MatMul", {x, model.Const(Random({8, 8}, 0.6f))}));
}

BENCHMARK_CAPTURE(SmallSteps, add_reverse, AddAndReverse)->ArgName("optimize")->Arg(1)->Arg(0);
BENCHMARK_CAPTURE(SmallSteps, mean_sub, MeanAndSubtract)->ArgName("optimize")->Arg(1)->Arg(0);
BENCHMARK_CAPTURE(SmallSteps, matmul_reverse, MultiplyAndReverse)->ArgName("optimize")->Arg(1)->Arg(0);

// A whole run of one op, with the allocation of its result.
void OneOp(benchmark::State& state) {
  Model model({16});
  model.Time(state, model.Node("Neg", {model.input()}), {.optimize = state.range(0) != 0});
}
BENCHMARK(OneOp)->ArgName("optimize")->Arg(1)->Arg(0);

}  // namespace
}  // namespace hr::bench
