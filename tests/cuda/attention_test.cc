#include "ops/cuda/attention.h"

#include <array>
#include <cstring>
#include <variant>

#include "tests/cuda/host.h"

namespace hr::cuda {
namespace {

constexpr int64_t kWorkspace = 100;

// Each spoils its workspace, which no temporary may overlap.
absl::StatusOr<Routine> OnHost(const gpu::Job& job) {
  const auto start = [job](const Lane&, Pointers args, void* workspace) {
    EXPECT_EQ(reinterpret_cast<uintptr_t>(workspace) % kWorkspaceAlignment, 0);
    std::memset(workspace, 0xFF, kWorkspace);
    if (const auto* map = std::get_if<gpu::Map>(&job)) RunOnHost(*map, args);
    if (const auto* product = std::get_if<gpu::Product>(&job)) RunOnHost(*product, args);
    if (const auto* softmax = std::get_if<gpu::Softmax>(&job)) RunOnHost(*softmax, args);
    return absl::OkStatus();
  };
  return Routine(start, kWorkspace, std::holds_alternative<gpu::Product>(job) ? kCublas : 0);
}

constexpr gpu::Attention kJob = {.scale = 0.3, .batch = 2, .heads = 3, .queries = 5, .keys = 7, .depth = 8};
constexpr int64_t kKeyElements = kJob.batch * kJob.heads * kJob.keys * kJob.depth;

void ExpectSameAsRun(const gpu::Attention& job, const Routine& routine, float tolerance) {
  auto q = Samples(job.count(), 0), k = Samples(kKeyElements, 1), v = Samples(kKeyElements, 2), mask = Samples(210, 3);
  std::vector<float> found(q.size()), wanted(q.size());
  void* const masking = job.masked ? mask.data() : nullptr;
  RunOnHost(job, {q.data(), k.data(), v.data(), masking, wanted.data()});
  std::vector<char> scratch(routine.scratch_bytes() + 1000, 'x');
  EXPECT_EQ(routine.StartCommand(Lane(), {q.data(), k.data(), v.data(), masking, found.data(), scratch.data()}),
            absl::OkStatus());
  EXPECT_THAT(found, testing::Pointwise(testing::FloatNear(tolerance), wanted));
  EXPECT_THAT(absl::MakeSpan(scratch).subspan(routine.scratch_bytes()), testing::Each('x'));
}

TEST(Attention, ByProducts) {
  gpu::Attention job = kJob;
  EXPECT_EQ(AttentionByProducts(job, OnHost)->libraries, kCublas);
  ExpectSameAsRun(job, AttentionByProducts(job, OnHost).value(), 1e-6);
  job.masked = true;
  for (const auto& strides : {std::array{105, 35, 7}, {0, 0, 7}, {7, 0, 0}, {0, 7, 0}}) {
    std::ranges::copy(strides, job.mask_strides);
    ExpectSameAsRun(job, AttentionByProducts(job, OnHost).value(), 1e-6);
  }
}

template <class T>
void ExpectToConvert(Precision precision) {
  gpu::Attention job = kJob;
  job.precision = precision;
  const Routine fused([&](const Lane&, Pointers args, void*) {
    std::array<std::vector<float>, 4> wide;
    for (int i = 0; i < 4; ++i) {
      wide[i].resize(i % 3 == 0 ? job.count() : kKeyElements);
      std::transform(static_cast<T*>(args[i]), static_cast<T*>(args[i]) + wide[i].size(), wide[i].begin(),
                     gpu::Convert<float, T>);
    }
    RunOnHost(job, {wide[0].data(), wide[1].data(), wide[2].data(), nullptr, wide[3].data()});
    std::ranges::transform(wide[3], static_cast<T*>(args[3]), gpu::Convert<T, float>);
    return absl::OkStatus();
  });
  ExpectSameAsRun(job, AttentionInHalves(job, fused, OnHost).value(), 0x1p-9);
}

TEST(Attention, InHalves) {
  ExpectToConvert<gpu::Half>(Precision::kFloat16);
  ExpectToConvert<gpu::Bfloat16>(Precision::kBfloat16);
}

}  // namespace
}  // namespace hr::cuda
