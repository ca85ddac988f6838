#include "ops/cuda/stream.h"

#include <memory>

#include "tests/cuda/fake_runtime.h"
#include "tests/cuda/host.h"

namespace hr::cuda {
namespace {

struct CudaStream : testing::Test {
  Command Count() {
    return {.launcher = std::make_shared<Routine>([this](const Lane&, Pointers, void*) {
              fake.Enqueue([this] { ++count; });
              return absl::OkStatus();
            })};
  }
  static Command Fail() {
    return {.launcher = std::make_shared<Routine>([](const Lane&, Pointers, void*) { return Invalid("refused"); })};
  }

  FakeRuntime fake;
  int count = 0;
  std::unique_ptr<Stream> stream = OpenStream(0).value();
};

TEST_F(CudaStream, BatchesFinishInOrderAndShareEvents) {
  for (int batch = 1; batch < 20; batch += 2) {
    int copy = 0;
    ASSERT_TRUE(stream->Submit({Count()}).ok());
    EXPECT_FALSE(stream->HasFinished(batch).value());
    fake.Drain();
    ASSERT_TRUE(stream->Submit({{Command::kDownload, {&count, &copy}, sizeof copy}}).ok());
    EXPECT_TRUE(stream->HasFinished(batch).value());
    EXPECT_FALSE(stream->HasFinished(batch + 1).value());
    fake.Drain();
    EXPECT_EQ(copy, batch / 2 + 1);
  }
  EXPECT_EQ(fake.events_made, 1);
}

TEST_F(CudaStream, ARecordingRunsOnlyWhenReplayed) {
  EXPECT_EQ(stream->Record({Count(), Fail()}).status().message(), "refused");
  const std::shared_ptr<const Recording> recording = stream->Record({Count(), Count()}).value();
  fake.Drain();
  EXPECT_EQ(count, 0);
  ASSERT_TRUE(stream->Replay(*recording).ok() && stream->Replay(*recording).ok());
  EXPECT_FALSE(stream->HasFinished(1).value());
  stream.reset();
  EXPECT_EQ(count, 4);
}

TEST_F(CudaStream, AnotherLibraryWorksInItsTurnAndIsNeverRecorded) {
  int seen = 0;
  const auto look = [this](void* on, Pointers args) {
    EXPECT_NE(on, nullptr);
    fake.Enqueue([this, to = static_cast<int*>(args[0])] { *to = count; });
  };
  const std::vector<Command> commands = {Count(), {.args = {&seen}, .launcher = GuestLauncher(look)}, Count()};
  EXPECT_FALSE(stream->Record(commands).ok());
  ASSERT_TRUE(stream->Submit(commands).ok());
  fake.Drain();
  EXPECT_EQ(seen, 1);
  EXPECT_EQ(count, 2);
}

TEST_F(CudaStream, AFailedBatchLeavesNothingUnderWay) {
  EXPECT_EQ(stream->Submit({Count(), Fail(), Count()}).message(), "refused");
  EXPECT_EQ(count, 1);
  ASSERT_TRUE(stream->Submit({Count()}).ok());
  EXPECT_TRUE(stream->HasFinished(1).value());
  EXPECT_FALSE(stream->HasFinished(2).value());
}

}  // namespace
}  // namespace hr::cuda
