// Building, differentiating and running from C++.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "headrace.h"

namespace hr {
namespace {

using ::testing::ElementsAre;
using ::testing::FloatEq;
using ::testing::HasSubstr;

float RunScalar(Session& session, Value value) { return *session.Run({}, {value}).value()[0].data<float>(); }

TEST(Build, PlainNumbersTakeTheTypeOfTheOtherInputs) {
  Graph graph;
  const Value x = graph.Placeholder("x", kDouble, {Dim(), 2});
  const Value y = Sum(Square(2 * x - 0.5), {0});
  EXPECT_EQ(y.dtype(), kDouble);
  EXPECT_EQ(y.shape(), Shape({2}));
  Session session(graph);
  const Tensor result = session.Run({{x, Tensor::Of<double>({2, 2}, {1, 2, 0, 0})}}, {y}).value()[0];
  EXPECT_THAT(result.values<double>(), ElementsAre(2.5, 12.5));
}

TEST(Build, AMistakeTravelsToWhoeverUsesIt) {
  Graph graph;
  const Value x = graph.Placeholder("x", kFloat, {2, 3});
  const Value loss = Mean(Tanh(MatMul(x, x)) + 1);
  const auto says_why = HasSubstr("MatMul 'MatMul': inner dimensions differ");
  EXPECT_THAT(loss.status().message(), says_why);
  EXPECT_THAT(Gradients({loss}, {x}).status().message(), says_why);
  EXPECT_THAT(Session(graph).Run({}, {loss}).status().message(), says_why);
  EXPECT_THAT(Session(graph).Run({}, {}, {Group(graph, {loss.node})}).status().message(), says_why);
  EXPECT_THAT(If(x < 0, [&] { return Values{loss}; }, [&] { return Values{x}; })[0].status().message(), says_why);
  EXPECT_THAT(graph.Variable("v", loss).status().message(), says_why);
}

TEST(Build, ScopesNameAndOrderNodes) {
  Graph graph;
  const Value v = graph.Variable("v", Tensor::Scalar(1.0F));
  const Scope scope(graph, {.name = "late", .after = {AssignAdd(v, 2).node}});
  const Value read = Named("read", v * 1);
  EXPECT_EQ(read.name(), "late/read:0");
  Session session(graph);
  ASSERT_TRUE(session.Run({}, {}, {graph.variables()[0].initializer}).ok());
  EXPECT_EQ(RunScalar(session, read), 3);
}

TEST(Gradients, GoThroughLoopsAndBranchesTwice) {
  Graph graph;
  const Value x = graph.Constant(Tensor::Scalar(2.0F));
  const auto step = [&](const Values& v) {
    return If(v[0] < 5, [&] { return Values{v[0] * x}; }, [&] { return Values{v[0] * v[0]}; });
  };
  const Value y = While([](const Values& v) { return v[0] < 20; }, step, {x})[0];  // x to the sixth
  const Value first = Gradients({y}, {x}).value()[0].Dense();
  const Value second = Gradients({first}, {x}).value()[0].Dense();
  Session session(graph);
  EXPECT_THAT((std::array{RunScalar(session, y), RunScalar(session, first), RunScalar(session, second)}),
              ElementsAre(64, 192, 480));
}

const RegisteredOp kCube =
    Op("CubeByLowering", "x: T -> y: T").ShapeRule([](ShapeContext& c) { return c.input(0); }).Lower([](Rewrite& r) {
      return Values{Square(r.input(0)) * r.input(0)};
    });
const RegisteredOp kOpaque = Op("WithoutGradient", "x: T -> y: T").Pointwise([](Expr x) { return x + 1; });

TEST(Gradients, ComeFromALoweringOrAreRefused) {
  Graph graph;
  const Value x = graph.Constant(Tensor::Scalar(2.0F));
  Session session(graph);
  EXPECT_THAT(RunScalar(session, Gradients({Build("CubeByLowering", {x})}, {x}).value()[0].Dense()), FloatEq(12));
  const absl::Status refusal = Gradients({Build("WithoutGradient", {x})}, {x}).status();
  EXPECT_EQ(refusal.code(), absl::StatusCode::kNotFound);
  EXPECT_THAT(refusal.message(), HasSubstr("WithoutGradient 'WithoutGradient': this op has no gradient"));
}

}  // namespace
}  // namespace hr
