// The virtual device catches what a GPU would punish only now and then.
#include "core/queue.h"

#include <cstdlib>

#include "graph/device_work.h"
#include "graph/gpus.h"
#include "session/frame.h"
#include "tests/support.h"

namespace hr::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// y = -x, compiled for a virtual device. A test may take steps out before it runs.
class Sabotage : public ::testing::Test {
 protected:
  Sabotage() {
    setenv("HEADRACE_VIRTUAL_GPUS", "1", /*overwrite=*/1);
    devices_ = std::make_unique<DeviceSet>(options_);
    unsetenv("HEADRACE_VIRTUAL_GPUS");
    HR_CHECK(devices_->Open().ok());
    const Value x = graph_.Input("x", {2});
    const Compilation compilation = {graph_, options_, *devices_, Must(Passes::AllBut("")), constants_, stop_};
    const auto feed = [&](int) -> const Tensor& { return feed_; };
    program_ = std::const_pointer_cast<Program>(Must(Compile({{x}, {graph_.Node("Neg", {x})}}, feed, compilation)));
  }

  // Its readers read its input instead.
  void Bypass(std::string_view op) {
    const auto found = std::ranges::find(
        program_->steps, op, [](const Step& step) -> std::string_view { return step.members[0].node->op_name(); });
    ASSERT_NE(found, program_->steps.end());
    const int input = found->inputs[0], output = found->outputs[0];
    program_->steps.erase(found);
    for (Step& step : program_->steps) std::ranges::replace(step.inputs, output, input);
    std::ranges::replace(program_->fetches, output, input);
  }

  // The first element of the result, as the host finds it when the last step has run.
  absl::StatusOr<float> Answer() {
    const auto feed = [&](int) -> const Tensor& { return feed_; };
    Frame frame;
    frame.Adopt(MakePlan(program_, feed, {.constants = &constants_}));
    std::vector<char> arena(frame.plan()->arena_bytes + 1);
    DeviceWork work;
    HR_ASSIGN_OR_RETURN(const std::vector<Tensor> results, frame.Run(feed, arena.data(), stop_, work, nullptr));
    const float seen = *results[0].data<float>();
    HR_RETURN_IF_ERROR(work.Finish(absl::OkStatus(), stop_));
    return seen;
  }

 private:
  TestGraph graph_;
  SessionOptions options_;
  std::unique_ptr<DeviceSet> devices_;
  ConstantCache constants_;
  Stop stop_;
  Tensor feed_ = Filled({2}, 3);
  std::shared_ptr<Program> program_;
};

TEST_F(Sabotage, AnIntactProgramRuns) { EXPECT_EQ(Must(Answer()), -3); }

TEST_F(Sabotage, AMissingUploadIsRefused) {
  Bypass("_Upload");
  EXPECT_THAT(ErrorOf(Answer()), HasSubstr("in the wrong memory"));
}

TEST_F(Sabotage, AMissingDownloadCrashesTheHost) {
  Bypass("_Wait");
  Bypass("_Download");
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_DEATH(Answer().IgnoreError(), "");
}

TEST_F(Sabotage, AMissingWaitNeverGivesTheAnswer) {
  Bypass("_Wait");
  for (int turn = 0; turn < 3; ++turn)
    EXPECT_NE(Must(Answer()), -3);  // later ones meet the staging memory of the first
}

TEST(Queue, RefusesTheMemoryOfAnotherDevice) {
  Queue first(*VirtualGpu(0), {}), second(*VirtualGpu(1), {});
  EXPECT_THAT(ErrorOf(second.CopyOut(Must(first.CopyIn(Filled({2}, 1), Purpose::kTensor)))), HasSubstr("wrong memory"));
}

TEST(Queue, ReplaysWhatComesAgainWithTheNewData) {
  std::vector<std::string> log;
  Queue queue(*VirtualGpu(0), {.name = "it", .log = [&](const std::string& line) { log.push_back(line); }});
  const Tensor there = Must(queue.Allocate(kFloat, {2}, Purpose::kTensor));
  Stop never;
  for (const int64_t bytes : {4, 4, 4, 8, 4}) {
    const Tensor value = Filled({2}, static_cast<float>(log.size()));
    ASSERT_TRUE(queue.Upload(value.raw(), there.raw(), bytes).ok());
    const std::shared_ptr<void> back = Must(queue.StartDownload(there.raw(), bytes));
    ASSERT_TRUE(queue.Wait(never).ok());
    EXPECT_EQ(*static_cast<float*>(back.get()), *value.data<float>());
  }
  // The second turn may get the blocks of the first in another order.
  EXPECT_THAT(log, ElementsAre(HasSubstr("launches"), ::testing::_, HasSubstr("replays"), HasSubstr("launches"),
                               HasSubstr("replays")));
}

TEST(Session, ReturnsItsDeviceMemoryWhenItCloses) {
  const int64_t free = VirtualGpu(0)->FreeBytes();
  Graph graph;
  const Value weights = graph.Variable("w", Filled({64, 64}, 1)), x = graph.Placeholder("x", kFloat, {64, 64});
  const Value y = MatMul(MatMul(x, weights), graph.Constant(Filled({64, 64}, 2)));
  setenv("HEADRACE_VIRTUAL_GPUS", "1", /*overwrite=*/1);
  Session session(graph);
  unsetenv("HEADRACE_VIRTUAL_GPUS");
  Must(session.Run({}, {}, {graph.Initializer()}));
  Tensor kept = Must(Must(session.MakeCallable({x}, {y}, {}, Results::kWhereComputed))({Filled({64, 64}, 1)}))[0];
  session.Close();
  EXPECT_EQ(VirtualGpu(0)->FreeBytes(), free - kept.num_bytes());
  EXPECT_EQ(*Must(ToHost(kept)).data<float>(), 64 * 64 * 2);
  kept = {};
  EXPECT_EQ(VirtualGpu(0)->FreeBytes(), free);
}

}  // namespace
}  // namespace hr::test
