#include "tests/support.h"

namespace hr::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(Debugging, ErrorsGiveTheCppLine) {
  Graph g;
  const Value x = g.Placeholder("x", kFloat, {Dim()}), seed = g.Placeholder("seed", kFloat, {Dim()});
  const int line = __LINE__ + 1;
  const Value y = Exp(x) * seed;
  const std::string place = absl::StrCat("debugging_test.cc:", line);
  EXPECT_THAT(y.node->declared_at(), HasSubstr(place));

  Session session(g);
  const std::vector<Feed> feeds = {{x, Filled({3}, 1)}, {seed, Filled({2}, 1)}};
  EXPECT_THAT(ErrorOf(session.Run(feeds, {y})), AllOf(HasSubstr(place), HasSubstr("float32[3], float32[2], on CPU:0")));
  const Grads grads = Must(Gradients({y.node->inputs()[0]}, {x}, {.seeds = {seed}}));
  EXPECT_THAT(ErrorOf(session.Run(feeds, {grads[0].Dense()})),
              AllOf(HasSubstr("gradient of the node declared at"), HasSubstr(place)));
}

TEST(Debugging, DimensionsHaveNames) {
  Graph g;
  const Value x = g.Placeholder("x", kFloat, {"batch", "time", 4});
  EXPECT_EQ(Sum(x, 2).shape().ToString(), "[batch, time]");
  EXPECT_EQ(x.shape(), Shape({Dim(), Dim(), 4}));
  EXPECT_THAT((x + Transpose(x, {1, 0, 2})).status().message(),
              AllOf(HasSubstr("[time, batch, 4]"), HasSubstr("debugging_test.cc:")));
}

TEST(Debugging, ARunCanBeWatchedCheckedTimedAndExplained) {
  Graph g;
  const Value x = g.Placeholder("x", kFloat, {2});
  const Value y = Log(-x);
  Session session(g);
  const std::vector<Feed> feeds = {{x, Filled({2}, 1)}};
  std::vector<std::string> seen;
  const auto watch = [&](const Node& node, absl::Span<const Tensor> outputs) {
    seen.push_back(absl::StrCat(node.name(), " ", outputs[0].Preview()));
    return seen.size() < 2 ? absl::OkStatus() : absl::AbortedError("enough");
  };
  EXPECT_THAT(ErrorOf(session.Run(feeds, {y}, {}, {.watch = watch})), HasSubstr("enough"));
  EXPECT_THAT(seen, ElementsAre("x [1, 1]", "Neg [-1, -1]"));
  EXPECT_THAT(ErrorOf(session.Run(feeds, {y}, {}, {.check_numerics = true})), HasSubstr("Log 'Log': it made NaN"));

  Profile profile;
  for (int run = 0; run < 2; ++run) Must(session.Run(feeds, {y}, {}, {.profile = &profile}));
  ASSERT_EQ(profile.steps.size(), 1);
  EXPECT_EQ(profile.steps[0].ops, "Neg+Log");
  EXPECT_EQ(profile.steps[0].calls, 2);
  EXPECT_EQ(profile.spans.size(), 2);
  EXPECT_THAT(Must(session.Explain(feeds, {y})), HasSubstr("Neg+Log 'Neg' on CPU:0: float32[2]"));
}

}  // namespace
}  // namespace hr::test
