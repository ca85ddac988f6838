// What the back end decides before it launches anything.
#include <cmath>
#include <set>

#include "ops/cuda/gpus.h"
#include "ops/cuda/plain.h"
#include "ops/cuda/trials.h"
#include "tests/cuda/host.h"

namespace hr::cuda {
namespace {

using testing::HasSubstr;

TEST(Discovery, NamesWhatIsTooOld) {
  const auto error = [](const Versions& versions) { return std::string(CheckVersions(versions).message()); };
  Versions installed = InstalledVersions();
  installed.driver = CUDART_VERSION;
  EXPECT_EQ(error(installed), "");
  const auto [driver, nvrtc, cublas, cudnn] = installed;
  EXPECT_EQ(error({0, nvrtc, cublas, cudnn}), "no NVIDIA driver is installed");
  EXPECT_EQ(
      error({12040, nvrtc, cublas, cudnn}),
      absl::StrCat("the NVIDIA driver is for CUDA 12.4, which is too old: ", driver / 1000, ".0 or later is needed"));
  EXPECT_THAT(error({driver, 12090, cublas, cudnn}), HasSubstr("NVRTC has version 12.9, which is too old"));
  EXPECT_THAT(error({driver, nvrtc, 120803, cudnn}), HasSubstr("cuBLASLt has version 12.8, which is too old"));
  EXPECT_EQ(error({driver, nvrtc, cublas, 91002}), "cuDNN has version 9.10, which is too old: 9.13 or later is needed");
}

TEST(Discovery, PassesOverOldCards) {
  const Device::Properties old = {0, "Tesla T4", 1, 75}, recent = {1, "A100", 1, 80};
  EXPECT_THAT(Usable({}).status().message(), HasSubstr("finds no GPU"));
  EXPECT_EQ(Usable({old}).status().message(),
            "Tesla T4 has compute capability 7.5, which is too old: 8.0 or later is needed");
  EXPECT_THAT(Usable({old, recent}).value(), testing::ElementsAre(testing::Field(&Device::Properties::ordinal, 1)));
}

TEST(Teams, GrowWithTheRowsAndShrinkWithTheirNumber) {
  EXPECT_EQ(ChooseTeam(1000, 1), Team::kThread);
  EXPECT_EQ(ChooseTeam(1 << 20, 10), Team::kThread);
  EXPECT_EQ(ChooseTeam(64, 10), Team::kWarp);
  EXPECT_EQ(ChooseTeam(1 << 20, 768), Team::kWarp);
  EXPECT_EQ(ChooseTeam(64, 768), Team::kBlock);
  EXPECT_EQ(ChooseTeam(1 << 20, 50000), Team::kBlock);
}

TEST(Teams, EachHasItsKernel) {
  std::set<const void*> entries = {nullptr};
  for (const DType dtype : {kFloat, kDouble}) {
    for (const Team team : {Team::kThread, Team::kWarp, Team::kBlock})
      entries.insert(EntryOf<gpu::Softmax>(dtype, team));
  }
  EXPECT_EQ(entries.size(), 7);
  EXPECT_THAT(Plain(gpu::Softmax{kInt32, false, 1, 1}).status().message(), HasSubstr("no GPU kernel for int32"));
}

TEST(Scan, ChunksCoverTheRow) {
  for (const int64_t rows : {1, 3, 100000}) {
    for (const int64_t width : {128LL, 4096LL, 4097LL, 1000003LL, 1LL << 33}) {
      const auto [length, per_row] = ChooseChunks(rows, width);
      EXPECT_GE(length * per_row, width);
      EXPECT_LT(length * (per_row - 1), width);
      EXPECT_LE(per_row, rows == 100000 ? 1 : 512);
    }
  }
}

TEST(Trial, SamplesAreEighthsThatDependOnTheSeed) {
  const std::vector<float> values = Samples(500, 0);
  std::set<float> eighths;
  for (int i = -8; i <= 8; ++i) eighths.insert(i / 8.0F);
  EXPECT_EQ(std::set(values.begin(), values.end()), eighths);
  EXPECT_NE(values, Samples(500, 1));
  EXPECT_NEAR(std::ranges::count_if(Samples(4000, 0, Sample::kSomeNan), [](float x) { return x != x; }), 1000, 150);
}

TEST(Trial, ComparisonForgivesOnlyRounding) {
  const auto differs = [](float found, float wanted) {
    int32_t flag = 0;
    RunOnHost(Compare{kFloat, 1}, {&found, &wanted, &flag});
    return flag != 0;
  };
  EXPECT_FALSE(differs(100.4, 100) || differs(0.002, 0) || differs(NAN, NAN) || differs(-INFINITY, -INFINITY));
  EXPECT_TRUE(differs(102, 100) && differs(1.0 / 64, 0) && differs(NAN, 0) && differs(0, NAN));
  EXPECT_TRUE(differs(gpu::Lowest<float>(), -INFINITY) && differs(-INFINITY, gpu::Lowest<float>()));
}

// Beyond each argument lie NaNs, which Run must neither read nor write.
template <class Job>
std::string ExpectRoom(const Job& job) {
  const Trial trial = TrialOf(job);
  std::vector<std::vector<float>> buffers;
  std::vector<void*> args;
  for (const int64_t elements : trial.elements) {
    buffers.push_back(Samples(elements, 0, std::ssize(args) == trial.result ? Sample::kAllNan : Sample::kNumbers));
    buffers.back().resize(elements + 4096, NAN);
    args.push_back(elements > 0 ? buffers.back().data() : nullptr);
  }
  RunOnHost(job, args);
  const std::vector<float>& result = buffers[trial.result];
  EXPECT_EQ(std::ranges::count_if(result, [](float x) { return x == x; }), trial.elements[trial.result]) << trial.name;
  EXPECT_EQ(std::ranges::find_if(result, [](float x) { return x != x; }) - result.begin(),
            trial.elements[trial.result]);
  return trial.name;
}

TEST(Trial, HasRoomForEachArgumentAndANameOfItsOwn) {
  const gpu::Windows windows = {2, 6, {kFlat, AxisOf(9, 3, 2, 1), AxisOf(7, 2, 1, 0)}};
  std::vector<std::string> names = {
      ExpectRoom(gpu::LayerNorm{.epsilon = 1e-5, .rows = 3, .width = 9}),
      ExpectRoom(gpu::LayerNorm{.epsilon = 1.0000001e-5, .rows = 3, .width = 9}),
      ExpectRoom(gpu::Attention{.scale = 1, .batch = 2, .heads = 3, .queries = 5, .keys = 7, .depth = 8})};
  for (const Precision precision : {Precision::kFloat32, Precision::kTf32}) {
    for (const bool bias : {false, true}) {
      names.push_back(
          ExpectRoom(gpu::Product{kFloat, precision, bias, false, 2, 3, 5, 7, {true, 7, 3, 0}, {false, 7, 5, 35}}));
    }
    for (const auto result : {gpu::Convolution::kImage, gpu::Convolution::kFilter, gpu::Convolution::kOutput}) {
      names.push_back(ExpectRoom(gpu::Convolution{kFloat, precision, result, windows, 2, 4}));
    }
  }
  for (int kind = 0; kind < 3; ++kind) {
    names.push_back(ExpectRoom(gpu::Pool{kFloat, static_cast<gpu::Pool::Kind>(kind), windows}));
    names.push_back(ExpectRoom(gpu::PoolGradient{kFloat, static_cast<gpu::PoolGradient::Kind>(kind), windows}));
  }
  EXPECT_EQ(std::set(names.begin(), names.end()).size(), names.size());
}

}  // namespace
}  // namespace hr::cuda
