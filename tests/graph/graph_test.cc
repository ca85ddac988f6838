#include "tests/support.h"

namespace hr::test {
namespace {

using testing::HasSubstr;

TEST(Graph, GivesTakenNamesASuffix) {
  TestGraph g;
  EXPECT_EQ(g.Input("x", {}).name(), "x:0");
  EXPECT_EQ(g.Input("x_1", {}).name(), "x_1:0");
  EXPECT_EQ(g.Input("x", {}).name(), "x_2:0");
}

TEST(Graph, RefusesAFaultyNodeAtOnce) {
  TestGraph g, other;
  const Value x = g.Input("x", {-1, 784}), w = g.Input("w", {748, 10});
  EXPECT_THAT(ErrorOf(g.Add({.op = "MatMul", .inputs = {x, w}, .name = "dense"})),
              HasSubstr("MatMul 'dense': inner dimensions differ: [?, 784] x [748, 10]"));
  EXPECT_THAT(ErrorOf(g.Add({.op = "Relu", .inputs = {x, w}})), HasSubstr("takes 1 inputs, but has 2"));
  EXPECT_THAT(ErrorOf(g.Add({.op = "Relu", .inputs = {other.Input("y", {})}})),
              HasSubstr("not a tensor of this graph"));
  EXPECT_THAT(ErrorOf(g.Add({.op = "_ChannelsLast", .inputs = {x}})), HasSubstr("not supported"));
  EXPECT_EQ(g.nodes().size(), 2);
}

TEST(Graph, FollowsPartlyKnownShapesThroughShapeArithmetic) {
  TestGraph g;
  const Value x = g.Input("x", {-1, 6, 8});
  const auto size = [&](int axis) {
    return g.Node("StridedSlice", {g.Node("Shape", {x}), g.List({axis}), g.List({axis + 1}), g.List({1})},
                  {{"shrink_axis_mask", int64_t{1}}});
  };
  const Value flat = g.Node("Pack", {size(0), g.Node("Mul", {size(1), size(2)})});
  EXPECT_EQ(g.Node("Reshape", {x, flat}).shape(), Shape({-1, 48}));
}

TEST(GraphDef, SurvivesBothFormats) {
  TestGraph g;
  const Value strings = g.Const(Tensor::Of<std::string>({2}, {"a\n\xFF", ""}));
  const Value sum = g.Node("Sum", {g.Input("x", {-1, 2}), g.List({0})}, {{"keep_dims", true}});
  for (const GraphFormat format : {GraphFormat::kBinary, GraphFormat::kText}) {
    const std::string path = testing::TempDir() + "/graph";
    ASSERT_TRUE(WriteGraph(g, path, format).ok());
    Graph copy;
    Must(ReadGraph(copy, path));
    EXPECT_EQ(Must(ExportGraphDef(copy, format)), Must(ExportGraphDef(g, format)));
    const auto results = Must(Session(copy).Run({{"x", Filled({3, 2}, 1)}}, {strings.name(), sum.name()}));
    EXPECT_EQ(Text(results[0]), R"(string[2] ["a\n\xff", ""])");
    EXPECT_EQ(Text(results[1]), "float32[1, 2] [[3, 3]]");
  }
}

TEST(GraphDef, AnImportThatFailsAddsNothing) {
  Graph g;
  const auto result =
      ImportGraphDef(g, "node { name: 'a' op: 'NoOp' } node { name: 'b' op: 'Neg' input: 'a' }", GraphFormat::kText);
  EXPECT_THAT(ErrorOf(result), HasSubstr("reads output 0 of NoOp 'a', which has 0"));
  EXPECT_TRUE(g.nodes().empty());
}

// Custom ops with mistakes in them.
Op Faulty(std::string_view name) {
  return Op(name, "x: T -> y: T").ShapeRule([](ShapeContext& c) { return c.input(0); });
}

const RegisteredOp kFaulty[] = {
    Faulty("NoKernel"),
    Faulty("Endless").Lower([](Rewrite& r) { return Values{r.Add("Endless", {r.input(0)})}; }),
    Faulty("BadLowering").Lower([](Rewrite& r) {
      return Values{r.Add("Neg", {r.Add("MatMul", {r.input(0), r.input(0)})})};
    }),
    Faulty("WrongType").Lower([](Rewrite& r) { return Values{r.Add("Shape", {r.input(0)})}; }),
    Faulty("MixedTypes").Pointwise([](Expr x) { return x + Cast(x, kInt32); }),
    Faulty("NoOutput").ShapeRule([](ShapeContext&) { return Shape::Unknown(); }).Cpu([](PrepareContext&) {
      return Kernel([](RunContext&) { return absl::OkStatus(); });
    }),
};

TEST(CustomOp, MistakesAreErrors) {
  for (const auto& [op, message] : {std::pair("NoKernel", "no kernel"),
                                    {"Endless", "never ends"},
                                    {"BadLowering", "must have rank 2"},
                                    {"WrongType", "other outputs"},
                                    {"MixedTypes", "mixes types"},
                                    {"NoOutput", "promised"}}) {
    TestGraph g;
    const Value x = g.Input("x", {2});
    EXPECT_THAT(ErrorOf(Session(g).Run({{x, Filled({2}, 1)}}, {g.Node(op, {x})})),
                testing::AllOf(HasSubstr(absl::StrCat(op, " '", op, "'")), HasSubstr(message)));
  }
}

}  // namespace
}  // namespace hr::test
