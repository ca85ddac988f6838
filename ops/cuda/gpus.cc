#include "ops/cuda/gpus.h"

#include <nvrtc.h>

#include <algorithm>
#include <memory>
#include <string>
#include <utility>

#include "ops/cuda/compiler.h"
#include "ops/cuda/stream.h"
#include "ops/gpu/guests.h"

namespace hr::cuda {
namespace {

constexpr int kOldestCard = 80;

class CudaGpu final : public gpu::Gpu, public gpu::GuestHost {
 public:
  explicit CudaGpu(Properties properties)
      : properties_(std::move(properties)), compiler_(properties_.compute_capability) {}

  const Properties& properties() const override { return properties_; }

  absl::StatusOr<void*> Allocate(Memory memory, int64_t bytes) override {
    HR_ON_DEVICE(properties_.ordinal);
    void* block = nullptr;
    bytes = std::max<int64_t>(bytes, 1);
    if (memory == Memory::kOwn) {
      HR_CUDA(cudaMalloc(&block, bytes));
    } else {
      HR_CUDA(cudaHostAlloc(&block, bytes, cudaHostAllocPortable));
    }
    return block;
  }

  void Free(Memory memory, void* block) override {
    const OnDevice on_device(properties_.ordinal);
    Check(memory == Memory::kOwn ? cudaFree(block) : cudaFreeHost(block), "").IgnoreError();
  }

  int64_t FreeBytes() override {
    const OnDevice on_device(properties_.ordinal);
    size_t free = 0, total = 0;
    return on_device.status().ok() && Check(cudaMemGetInfo(&free, &total), "").ok() ? free : 0;
  }

  absl::StatusOr<std::unique_ptr<Stream>> NewStream() override { return OpenStream(properties_.ordinal); }

  absl::Status AwaitOthers() override {
    HR_ON_DEVICE(properties_.ordinal);
    return Check(cudaStreamSynchronize(cudaStreamLegacy), "cudaStreamSynchronize");
  }

  absl::StatusOr<std::shared_ptr<const Launcher>> Compile(const gpu::Job& job) override {
    HR_ON_DEVICE(properties_.ordinal);
    HR_ASSIGN_OR_RETURN(Routine routine, compiler_.Compile(job));
    return std::make_shared<const Routine>(std::move(routine));
  }

  std::shared_ptr<const Launcher> Admit(Work work) override { return GuestLauncher(std::move(work)); }

  absl::Status WhileCurrent(absl::FunctionRef<absl::Status()> fn) override {
    HR_ON_DEVICE(properties_.ordinal);
    return fn();
  }

  absl::StatusOr<std::string> Identity() override {
    cudaDeviceProp card;
    HR_CUDA(cudaGetDeviceProperties(&card, properties_.ordinal));
    return std::string(card.uuid.bytes, sizeof card.uuid.bytes);
  }

 private:
  const Properties properties_;
  Compiler compiler_;
};

// `major` is what a major version counts for, and a minor one counts for a hundredth of that.
absl::Status RequireVersion(std::string_view what, int64_t version, int64_t oldest, int64_t major) {
  if (version >= oldest) return absl::OkStatus();
  const auto text = [&](int64_t number) { return absl::StrCat(number / major, ".", number % major / (major / 100)); };
  return absl::FailedPreconditionError(
      absl::StrCat(what, " ", text(version), ", which is too old: ", text(oldest), " or later is needed"));
}

absl::StatusOr<std::vector<Device::Properties>> ListCards() {
  int count = 0;
  const cudaError_t result = cudaGetDeviceCount(&count);
  const absl::Status status = Check(result, "cudaGetDeviceCount");
  if (result == cudaErrorNoDevice) return std::vector<Device::Properties>();
  HR_RETURN_IF_ERROR(status);
  std::vector<Device::Properties> cards;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    cudaDeviceProp card;
    HR_CUDA(cudaGetDeviceProperties(&card, ordinal));
    cards.push_back({ordinal, card.name, static_cast<int64_t>(card.totalGlobalMem), card.major * 10 + card.minor});
  }
  return cards;
}

}  // namespace

Versions InstalledVersions() {
  int driver = 0, major = 0, minor = 0;
  Check(cudaDriverGetVersion(&driver), "").IgnoreError();
  nvrtcVersion(&major, &minor);
  return {driver, major * 1000 + minor * 10, static_cast<int64_t>(cublasLtGetVersion()),
          static_cast<int64_t>(cudnnGetVersion())};
}

// Within a major version of CUDA, a driver runs what a later toolkit has built.
absl::Status CheckVersions(const Versions& versions) {
  if (versions.driver == 0) return absl::NotFoundError("no NVIDIA driver is installed");
  constexpr int64_t kMajor = CUDART_VERSION / 1000;
  HR_RETURN_IF_ERROR(RequireVersion("the NVIDIA driver is for CUDA", versions.driver, kMajor * 1000, 1000));
  HR_RETURN_IF_ERROR(RequireVersion("NVRTC has version", versions.nvrtc, kMajor * 1000, 1000));
  HR_RETURN_IF_ERROR(RequireVersion("cuBLASLt has version", versions.cublas, kMajor * 10000, 10000));
  return RequireVersion("cuDNN has version", versions.cudnn, 91300, 10000);
}

absl::StatusOr<std::vector<Device::Properties>> Usable(std::vector<Device::Properties> cards) {
  if (cards.empty())
    return absl::NotFoundError("the NVIDIA driver finds no GPU, or CUDA_VISIBLE_DEVICES hides them all");
  const Device::Properties newest = std::ranges::max(cards, {}, &Device::Properties::compute_capability);
  HR_RETURN_IF_ERROR(RequireVersion(absl::StrCat(newest.description, " has compute capability"),
                                    newest.compute_capability / 10 * 100 + newest.compute_capability % 10,
                                    kOldestCard * 10, 100));
  std::erase_if(cards, [](const Device::Properties& card) { return card.compute_capability < kOldestCard; });
  return cards;
}

absl::StatusOr<std::vector<Device*>> FindGpus() {
  HR_RETURN_IF_ERROR(CheckVersions(InstalledVersions()));
  HR_ASSIGN_OR_RETURN(std::vector<Device::Properties> cards, ListCards());
  HR_ASSIGN_OR_RETURN(cards, Usable(std::move(cards)));
  std::vector<Device*> gpus;
  gpus.reserve(cards.size());
  for (Device::Properties& card : cards) gpus.push_back(new CudaGpu(std::move(card)));
  return gpus;
}

}  // namespace hr::cuda
