#include <atomic>
#include <thread>

#include "tests/support.h"

namespace hr::test {
namespace {

using testing::HasSubstr;

std::atomic<int> prepared = 0, runs = 0;

// Passes its input on, and counts its two phases.
const RegisteredOp kCounted = Op("Counted", "x: float32 -> y: float32")
                                  .Stateful()
                                  .ShapeRule([](ShapeContext& c) { return c.input(0); })
                                  .Cpu([](PrepareContext& c) -> Kernel {
                                    ++prepared;
                                    return [count = c.input(0).num_elements()](RunContext& run) {
                                      ++runs;
                                      std::copy_n(run.input<float>(0), count, run.output<float>());
                                      return absl::OkStatus();
                                    };
                                  });

// Never ends unless its run is stopped.
const RegisteredOp kForever = Op("Forever", "->").Stateful().Cpu([](PrepareContext&) -> Kernel {
  return [](RunContext& run) {
    for (++runs; !run.Stopped();) std::this_thread::yield();
    return absl::OkStatus();
  };
});

class SessionTest : public testing::Test {
 protected:
  SessionTest() { prepared = runs = 0; }

  TestGraph g_;
  Session session_{g_};
  Value x_ = g_.Input("x", {-1});
};

TEST_F(SessionTest, RunsOnlyWhatIsNeeded) {
  const Value counted = g_.Node("Counted", {x_}), y = g_.Node("Neg", {counted});
  Must(session_.Run({{x_, Filled({1}, 1)}}, {g_.Node("Abs", {x_})}));
  EXPECT_EQ(Text(Must(session_.Run({{counted, Filled({1}, 2)}}, {y}))[0]), "float32[1] [-2]");
  EXPECT_EQ(runs, 0);
  Must(session_.Run({{x_, Filled({1}, 1)}}, {y, y}, {counted.node}));
  EXPECT_EQ(runs, 1);
}

TEST_F(SessionTest, PreparesOncePerShape) {
  const Callable call = Must(session_.MakeCallable({x_}, {g_.Node("Counted", {x_})}));
  for (const int size : {1, 2, 1, 2, 2, 1}) EXPECT_EQ(Must(call({Filled({size}, 1)}))[0].shape(), Shape({size}));
  EXPECT_EQ(prepared, 2);
}

TEST_F(SessionTest, ThePlanCacheIsBounded) {
  const Callable call = Must(session_.MakeCallable({x_}, {g_.Node("Counted", {x_})}));
  for (int size = 1; size <= 1000; ++size) Must(call({Filled({size}, 1)}));
  Must(call({Filled({1}, 1)}));
  EXPECT_EQ(prepared, 1001);
}

TEST_F(SessionTest, ADynamicStepPreparesAgainOnlyWhenItsShapesChange) {
  const Value dims = g_.Input("dims", {1}, kInt32);
  const Value y = g_.Node("Counted", {g_.Node("Fill", {dims, g_.Const(Tensor::Scalar(1.0f))})});
  for (const int size : {3, 3, 4, 4}) {
    EXPECT_EQ(Must(session_.Run({{dims, Tensor::Of<int32_t>({1}, {size})}}, {y}))[0].shape(), Shape({size}));
  }
  EXPECT_EQ(prepared, 2);
}

TEST_F(SessionTest, ResultsShareNoMemory) {
  const Value constant = g_.Const(Filled({100}, 7)), y = g_.Node("Neg", {x_});
  const Value dims = g_.Input("dims", {2}, kInt32);
  const std::vector<ValueRef> fetches = {x_,
                                         g_.Node("Identity", {x_}),
                                         constant,
                                         y,
                                         y,
                                         g_.Node("Reshape", {y, g_.List({2, 1})}),
                                         g_.Node("Reshape", {y, dims}),
                                         g_.Node("Reshape", {constant, g_.List({10, 10})})};
  const Tensor feed = Filled({2}, 3);
  for (int round = 0; round < 2; ++round) {
    const auto results = Must(session_.Run({{x_, feed}, {dims, Tensor::Of<int32_t>({2}, {1, 2})}}, fetches));
    std::vector<float> seen;
    seen.reserve(results.size());
    for (const Tensor& result : results) seen.push_back(std::exchange(*result.data<float>(), 0));
    EXPECT_THAT(seen, testing::ElementsAre(3, 3, 7, -3, -3, -3, -3, 7));
  }
}

TEST_F(SessionTest, ManyThreadsShareIt) {
  const Value w = g_.Const(Filled({64, 64}, 1));
  const Value y = g_.Node("Relu", {g_.Node("MatMul", {g_.Node("Reshape", {x_, g_.List({-1, 64})}), w})});
  std::vector<std::jthread> threads;
  threads.reserve(6);
  for (int t = 1; t <= 6; ++t) {
    threads.emplace_back([&, t] {
      for (int i = 0; i < 200; ++i) {
        const Value fetch = i % 50 == 0 ? g_.Node("Identity", {y}) : y;
        const auto results = Must(session_.Run({{x_, Filled({64 * (1 + (i * t) % 90)}, t)}}, {fetch}));
        ASSERT_THAT(results[0].values<float>(), testing::Each(64 * t));
      }
    });
  }
}

TEST_F(SessionTest, BadFeedsAreErrorsAndItGoesOn) {
  const Value y = g_.Node("Neg", {x_});
  const Tensor good = Filled({1}, 1);
  EXPECT_THAT(ErrorOf(session_.Run({}, {y})), HasSubstr("feed a value for placeholder 'x' (float32[?])"));
  EXPECT_THAT(ErrorOf(session_.Run({{x_, Filled({1, 1}, 1)}}, {y})),
              HasSubstr("shape [1, 1] to 'x:0', which has shape [?]"));
  EXPECT_THAT(ErrorOf(session_.Run({{x_, Tensor::Of<int32_t>({1}, {1})}}, {y})), HasSubstr("type int32 to 'x:0'"));
  EXPECT_THAT(ErrorOf(session_.Run({{x_, Tensor()}}, {y})), HasSubstr("holds nothing"));
  EXPECT_THAT(ErrorOf(session_.Run({{x_, good}, {"x", good}}, {y})), HasSubstr("fed twice"));
  EXPECT_THAT(ErrorOf(session_.Run({{x_, good}}, {"Nge:0"})), HasSubstr("Did you mean 'Neg:0'?"));
  EXPECT_THAT(ErrorOf(session_.Run({}, {TestGraph().Input("x", {}).name() + "1"})), HasSubstr("has 1 output"));
  EXPECT_THAT(ErrorOf(Must(session_.MakeCallable({x_}, {y}))({})), HasSubstr("takes 1 feeds"));
  EXPECT_EQ(Text(Must(session_.Run({{x_, good}}, {y}))[0]), "float32[1] [-1]");
}

TEST_F(SessionTest, StopsWhenToldTo) {
  const Node* forever = Must(g_.Add({.op = "Forever"}));
  const auto code = [&](const RunOptions& options) { return session_.Run({}, {}, {forever}, options).status().code(); };
  const auto once_running = [](auto action) {
    runs = 0;
    return std::jthread([action] {
      while (runs == 0) std::this_thread::yield();
      action();
    });
  };
  EXPECT_EQ(code({.timeout = absl::Milliseconds(5)}), absl::StatusCode::kDeadlineExceeded);
  EXPECT_EQ(code({.interrupted = [] { return true; }}), absl::StatusCode::kCancelled);
  {
    Cancellation cancellation;
    const std::jthread canceller = once_running([&] { cancellation.Cancel(); });
    EXPECT_EQ(code({.cancellation = &cancellation}), absl::StatusCode::kCancelled);
  }
  const Callable call = Must(session_.MakeCallable({}, {}, {forever}));
  const std::jthread closer = once_running([&] { session_.Close(); });
  EXPECT_EQ(code({}), absl::StatusCode::kCancelled);
  EXPECT_EQ(code({}), absl::StatusCode::kFailedPrecondition);
  EXPECT_THAT(ErrorOf(call({})), HasSubstr("closed"));
}

}  // namespace
}  // namespace hr::test
