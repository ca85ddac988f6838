#include "ops/cuda/tuner.h"

#include <cstring>

#include "ops/cuda/plain.h"
#include "ops/cuda/trials.h"
#include "tests/cuda/fake_runtime.h"
#include "tests/cuda/host.h"

namespace hr::cuda {
namespace {

constexpr gpu::Product kJob = {
    .dtype = kFloat, .bias = true, .batch = 1, .m = 9, .n = 8, .k = 8, .a = {false, 9, 8}, .b = {false, 8, 8}};

struct Tuning : testing::Test {
  Tuning() { trial.library = kNoLibrary; }

  // Its workspace has a byte for each millisecond that it takes, and so tells which it is.
  Routine Candidate(int milliseconds, const gpu::Product& job = kJob) {
    const auto start = [=, this](const Lane& lane, Pointers args, void* workspace) {
      fake.Enqueue([=, this] {
        std::memset(workspace, 0xFF, milliseconds);
        fake.milliseconds += milliseconds;
      });
      return Plain(job)->start(lane, args, nullptr);
    };
    return Routine(start, milliseconds);
  }

  // 0 for none.
  int64_t Winner(const absl::StatusOr<std::vector<Routine>>& candidates, const Routine* rival = nullptr) {
    const auto choice =
        tuner.Choose(trial, [&](const Lane&) { return candidates; }, Plain(kJob, 5).value(), rival).value();
    return choice ? choice->workspace_bytes : 0;
  }

  FakeRuntime fake;
  Trial trial = TrialOf(kJob);
  Tuner tuner;
};

TEST_F(Tuning, TakesTheFastestThatIsRightAndRemembersIt) {
  gpu::Product transposed = kJob, idle = kJob;
  transposed.b.transposed = true;
  idle.batch = 0;
  const Routine refusing([](const Lane&, Pointers, void*) { return Invalid("refused"); });
  const std::vector candidates = {Candidate(9), refusing, Candidate(2, transposed), Candidate(5), Candidate(1, idle)};
  EXPECT_EQ(Winner(candidates), 5);
  EXPECT_EQ(Winner(std::vector{Candidate(3)}), 5);
}

TEST_F(Tuning, TheRivalCompetesUnlessTheLibraryDeclines) {
  const Routine rival = Candidate(2);
  EXPECT_EQ(Winner(std::vector{Candidate(3)}, &rival), 2);
  trial.name = "another";
  EXPECT_EQ(Winner(absl::UnimplementedError("declined"), &rival), 0);
}

TEST_F(Tuning, WithoutMemoryTheFirstWillDoIfItIsTrusted) {
  fake.out_of_memory = true;
  const std::vector candidates = {Candidate(9), Candidate(5)};
  EXPECT_EQ(Winner(candidates), 9);
  trial.name = "another";
  trial.trusted = false;
  EXPECT_EQ(Winner(candidates), 0);
}

TEST_F(Tuning, ExtremesFindOutARoutineThatLosesNans) {
  const Routine lossy(
      [&](const Lane& lane, Pointers args, void*) {
        const absl::Status status = Plain(kJob)->start(lane, args, nullptr);
        fake.Enqueue([result = absl::MakeSpan(static_cast<float*>(args[3]), kJob.count())] {
          std::ranges::replace_if(result, [](float x) { return x != x; }, 0.0F);
        });
        return status;
      },
      1);
  EXPECT_EQ(Winner(std::vector{lossy, Candidate(5)}), 1);
  trial.name = "another";
  trial.extremes = true;
  EXPECT_EQ(Winner(std::vector{lossy, Candidate(5)}), 5);
}

}  // namespace
}  // namespace hr::cuda
