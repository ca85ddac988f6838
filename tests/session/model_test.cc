#include <unistd.h>

#include <filesystem>
#include <thread>

#include "tests/support.h"

namespace hr::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Key;

// A frozen graph of sum = 2 * x + y and twice = 2 * x.
class ModelTest : public ::testing::Test {
 protected:
  ModelTest() {
    std::filesystem::create_directories(folder_);
    Graph graph;
    const Value twice = graph.Placeholder("x", kFloat, {-1}) * 2;
    Named("sum", twice + graph.Placeholder("y", kFloat, {}));
    Named("twice", twice);
    HR_CHECK(WriteGraph(graph, frozen_, GraphFormat::kBinary).ok());
  }
  ~ModelTest() override { std::filesystem::remove_all(folder_); }

  const std::string folder_ = absl::StrCat(::testing::TempDir(), "/model_test_", getpid());
  const std::string frozen_ = folder_ + "/graph.pb";
  const Tensor x_ = Tensor::Of<float>({2}, {1, 2});
};

TEST_F(ModelTest, AFrozenGraphGetsItsLikelySignature) {
  const Model model = Must(Model::Load(frozen_));
  ASSERT_THAT(model.signatures(), ElementsAre(Key("serving_default")));
  const Signature& signature = model.signatures().begin()->second;
  EXPECT_THAT(signature.inputs, ElementsAre(Key("x"), Key("y")));
  EXPECT_THAT(signature.outputs, ElementsAre(Key("sum"), Key("twice")));
  EXPECT_EQ(signature.outputs.at("sum").dtype, kFloat);
  EXPECT_EQ(signature.outputs.at("sum").shape, Shape({-1}));
  EXPECT_EQ(Text(Must(model({{"x", x_}, {"y", Tensor::Scalar(1.0f)}})).at("sum")), "float32[2] [3, 5]");
}

TEST_F(ModelTest, OnlyTheOutputsAskedForNeedTheirInputs) {
  const Model model = Must(Model::Load(frozen_));
  EXPECT_THAT(Must(model.Call("", {{"x", x_}}, {"twice"})), ElementsAre(Key("twice")));
  EXPECT_THAT(ErrorOf(model({{"x", x_}})), HasSubstr("signature 'serving_default' needs 'y' (float32[])"));
}

TEST_F(ModelTest, AWrongNameListsTheRightOnes) {
  const Model model = Must(Model::Load(frozen_));
  EXPECT_THAT(ErrorOf(model.Call("predict", {})), HasSubstr("no signature 'predict'. It has 'serving_default'"));
  EXPECT_THAT(ErrorOf(model({{"z", x_}})), HasSubstr("no input 'z'. It has 'x', 'y'"));
  EXPECT_THAT(ErrorOf(model.Call("", {}, {"z"})), HasSubstr("no output 'z'. It has 'sum', 'twice'"));
  EXPECT_THAT(ErrorOf(model.Call("", {{"x", Tensor::Scalar(1)}}, {"twice"})), HasSubstr("but was given int32[]"));
}

TEST_F(ModelTest, CopiesRunAtOnce) {
  std::vector<std::jthread> threads;
  const Model model = Must(Model::Load(frozen_));
  for (const float y : {1.0f, 2.0f, 3.0f, 4.0f}) {
    threads.emplace_back([model, y, x = x_] {
      for (int call = 0; call < 200; ++call)
        EXPECT_EQ(Must(model({{"x", x}, {"y", Tensor::Scalar(y)}})).at("sum").data<float>()[1], 4 + y);
    });
  }
}

TEST_F(ModelTest, AnExportHasThePresentValues) {
  const Model source = Must(Model::Load(frozen_));
  Graph& graph = source.graph();
  const Value a = graph.Variable("a", Tensor::Scalar(3.0f)), b = graph.Variable("b", Tensor::Scalar(5.0f));
  Must(source.session().Run({}, {}, {graph.Initializer()}));
  const Signature signature = {.inputs = {{"in", {"x"}}},
                               .outputs = {{"out", {(Must(graph.FindValue("x")) * a).name()}}, {"b", {b.name()}}}};
  const std::string saved = folder_ + "/saved";
  ASSERT_EQ(ExportSavedModel(source, saved, {{"scale", signature}}), absl::OkStatus());

  const Model model = Must(Model::Load(saved, {.trusted = false}));
  EXPECT_EQ(Text(Must(model.Call("scale", {{"in", x_}})).at("out")), "float32[2] [3, 6]");
  Must(model.session().Run({}, {Build("Assign", {Must(model.graph().FindValue("a")), 10})}));
  ASSERT_EQ(ExportFrozenGraph(model, frozen_, model.signatures().at("scale")), absl::OkStatus());
  EXPECT_EQ(Text(Must(Must(Model::Load(frozen_))({{"in", x_}})).at("out")), "float32[2] [10, 20]");
}

TEST_F(ModelTest, TwoKeysMayNameOneTensor) {
  const Signature signature = {.inputs = {{"a", {"x"}}, {"b", {"x"}}}, .outputs = {{"twice", {"twice"}}}};
  ASSERT_EQ(ExportSavedModel(Must(Model::Load(frozen_)), folder_ + "/saved", {{"both", signature}}), absl::OkStatus());
  const Model model = Must(Model::Load(folder_ + "/saved"));
  EXPECT_EQ(Text(Must(model({{"a", Filled({1}, 0)}, {"b", x_}})).at("twice")), "float32[2] [2, 4]");
  EXPECT_EQ(ExportFrozenGraph(model, frozen_, model.signatures().at("both")), absl::OkStatus());
}

TEST_F(ModelTest, ReadGraphSaysWhatElseAFileIs) {
  ASSERT_EQ(ExportSavedModel(Must(Model::Load(frozen_)), folder_ + "/saved"), absl::OkStatus());
  Graph graph;
  EXPECT_THAT(ErrorOf(ReadGraph(graph, folder_ + "/saved/saved_model.pb")), HasSubstr("but a SavedModel"));
}

}  // namespace
}  // namespace hr::test
