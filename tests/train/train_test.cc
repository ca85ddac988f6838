#include <algorithm>
#include <cmath>
#include <filesystem>

#include "core/io/tfrecord.h"
#include "tests/support.h"

namespace hr::test {
namespace {

using ::testing::ElementsAre;
using ::testing::FloatEq;
using ::testing::HasSubstr;

std::vector<float> Floats(const Tensor& tensor) {
  return {tensor.values<float>().begin(), tensor.values<float>().end()};
}

// Initialises the variables, takes some steps, and fetches.
Tensor After(int steps, const Node* step, Value fetch) {
  Session session(fetch.graph());
  Must(session.Run({}, {}, {fetch.graph().Initializer()}));
  for (int i = 0; i < steps; ++i) Must(session.Run({}, {}, {step}));
  return Must(session.Run({}, {fetch}))[0];
}

TEST(Optimizers, TakeTheirSteps) {
  // Each takes two steps from 0, down a slope of 2.
  const std::pair<Optimizer, double> cases[] = {
      {GradientDescent(0.5), -2},
      {Momentum(0.5, {.momentum = 0.25}), -1 - 1.25},
      {Momentum(0.5, {.momentum = 0.25, .nesterov = true}), -1.25 - 1.3125},
      {Adagrad(0.5, {.initial_accumulator = 5}), -1 / std::sqrt(9) - 1 / std::sqrt(13)},
      {Adadelta(0.5, {.rho = 0.5, .epsilon = 2}), -std::sqrt(2.0 / 4) - std::sqrt(3.0 / 5)},
      {RMSProp(0.5, {.decay = 0.5, .momentum = 1}), -2 / std::sqrt(2.5) - 1 / std::sqrt(3.25)},
      {RMSProp(0.5, {.decay = 0.5, .centered = true}), -1 / std::sqrt(1.5) - 1},
      {Adam(0.5, {.beta1 = 0.5, .beta2 = 0.75}), -1},
  };
  for (const auto& [fresh, expected] : cases) {
    for (const bool sparse : {false, true}) {
      Graph graph;
      const Value w = graph.Variable("w", hr::Filled(graph, {2}, 0));
      const Value loss = sparse ? Gather(w, {1, 1}) : w * Tensor::Of<float>({2}, {0, 2});
      EXPECT_THAT(Floats(After(2, Optimizer(fresh).Minimize(loss), w)), ElementsAre(0, FloatEq(expected))) << sparse;
    }
  }
}

TEST(Optimizers, TakeTheSameStepsWhenTheyRecompute) {
  std::vector<std::vector<float>> results;
  for (const Activations activations : {Activations::kKeep, Activations::kRecompute}) {
    Graph graph;
    const Value w = graph.Variable("w", GlorotUniform(graph, {4, 4}, {.seed = 1}));
    Value x = RandomNormal(graph, {32, 4}, 1, {.seed = 2});
    for (int layer = 0; layer < 16; ++layer) x = Tanh(MatMul(x, w)) + x;
    results.push_back(Floats(After(2, Adam(0.1).Minimize(Square(x), {}, activations), w)));
    const auto is_tanh = [](const Node* node) { return node->op_name() == "Tanh"; };
    EXPECT_EQ(std::ranges::count_if(graph.nodes(), is_tanh) > 16, activations == Activations::kRecompute);
  }
  EXPECT_EQ(results[0], results[1]);
}

TEST(Optimizers, NameTheirVariablesAsTensorFlowDoesAndShareThem) {
  Graph graph;
  const Value w = graph.Variable("layer/w", Tensor::Scalar(1.0));
  const Value frozen = graph.Variable("frozen", Tensor::Scalar(1.0), /*trainable=*/false);
  graph.Variable("unused", Tensor::Scalar(1.0));
  Optimizer adam = Adam();
  EXPECT_TRUE(adam.Minimize(w * frozen)->status().ok());
  EXPECT_TRUE(adam.Minimize(Square(w))->status().ok());
  std::vector<std::string> names;
  for (const VariableInfo& variable : graph.variables()) names.push_back(variable.value.node->name());
  EXPECT_THAT(names, ElementsAre("layer/w", "frozen", "unused", "beta1_power", "beta2_power", "layer/w/Adam",
                                 "layer/w/Adam_1"));
}

TEST(Optimizers, FollowAScheduleAndTrainOnlyWhatTheyAreTold) {
  Graph graph;
  const Value a = graph.Variable("a", Tensor::Scalar(0.0F)), b = graph.Variable("b", Tensor::Scalar(0.0F));
  const Value count = graph.Variable("count", Tensor::Scalar<int64_t>(0), /*trainable=*/false);
  const Node* step = GradientDescent(Pow(0.5, Cast(count, kDouble))).Minimize(a + b, {{a}, count});
  EXPECT_THAT(Floats(After(3, step, Stack({a, b, Cast(count, kFloat)}))), ElementsAre(-1.75, 0, 3));
}

TEST(Optimizers, ReportMistakesWhenTheStepIsRun) {
  Graph graph;
  Session session(graph);
  const auto error = [&](const Node* step) { return ErrorOf(session.Run({}, {}, {step})); };
  const Value x = graph.Placeholder("x", kFloat, {2});
  EXPECT_THAT(error(Adam().Minimize(x)), HasSubstr("no variables to train"));
  const Value w = graph.Variable("w", hr::Filled(graph, {3}, 0));
  EXPECT_THAT(error(Adam().Minimize(x)), HasSubstr("no variable has a gradient"));
  EXPECT_THAT(error(Adam().Minimize(x * w)), HasSubstr("Mul"));
  EXPECT_THAT(error(Adam().Minimize(x, {.variables = {x}})), HasSubstr("'x:0' cannot be trained"));
  EXPECT_THAT(error(Adam().ApplyGradients({x}, {w})), HasSubstr("ApplyAdam"));
  EXPECT_THAT(error(Adam().ApplyGradients({}, {w})), HasSubstr("0 gradients for 1 variables"));
  EXPECT_THAT(error(GradientDescent(x).Minimize(w)), HasSubstr("ApplyGradientDescent"));
}

TEST(Initializers, HaveTheirVariances) {
  Graph graph;
  const Shape shape = {3, 3, 40, 60};
  const std::pair<Value, double> cases[] = {
      {RandomUniform(graph, shape, -3, 3, {.seed = 1}), 3},
      {RandomNormal(graph, shape, 2, {.dtype = kDouble, .seed = 2}), 4},
      {GlorotUniform(graph, shape, {.seed = 3}), 2.0 / (360 + 540)},
      {HeNormal(graph, shape, {.seed = 4}), 2.0 / 360},
  };
  for (const auto& [value, variance] : cases) {
    EXPECT_EQ(value.shape(), shape);
    const Value measured = Cast(Mean(Square(value)), kFloat);
    EXPECT_NEAR(Floats(Must(Session(graph).Run({}, {measured}))[0])[0], variance, variance / 20);
  }
  EXPECT_THAT(GlorotUniform(graph, {-1, 2}).status().message(), HasSubstr("cannot have the shape [?, 2]"));
}

TEST(SummaryWriter, WritesEachEventAtOnce) {
  const std::string folder = ::testing::TempDir() + "/summary_writer/nested";
  const SummaryWriter writer = Must(SummaryWriter::Create(folder));
  EXPECT_NE(Must(SummaryWriter::Create(folder)).path(), writer.path());
  Graph graph;
  graph.Placeholder("an_input", kFloat);
  EXPECT_TRUE(writer.AddGraph(graph).ok());
  EXPECT_TRUE(writer.AddScalar("a_loss", 0.5, 7).ok());
  EXPECT_THAT(writer.AddSummary("\xFF", 8).message(), HasSubstr("takes a serialised Summary"));

  const auto reader = Must(RecordReader::Open(writer.path()));
  for (const char* part : {"brain.Event:2", "an_input", "a_loss"}) {
    EXPECT_THAT(Must(reader->Next()).value_or(""), HasSubstr(part));
  }
  EXPECT_EQ(Must(reader->Next()), std::nullopt);
  std::filesystem::remove_all(folder);
}

}  // namespace
}  // namespace hr::test
