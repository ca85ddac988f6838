#include "ops/cuda/map_compiler.h"

#include <nvrtc.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "ops/cuda/map_source.h"

namespace hr::cuda {
namespace {

absl::Status CheckNvrtc(nvrtcResult result) {
  if (result == NVRTC_SUCCESS) return absl::OkStatus();
  return absl::InternalError(absl::StrCat("NVRTC failed: ", nvrtcGetErrorString(result)));
}

absl::StatusOr<std::string> Fetch(nvrtcProgram program, nvrtcResult (*measure)(nvrtcProgram, size_t*),
                                  nvrtcResult (*copy)(nvrtcProgram, char*)) {
  size_t size = 0;
  HR_RETURN_IF_ERROR(CheckNvrtc(measure(program, &size)));
  std::string text(size, '\0');
  HR_RETURN_IF_ERROR(CheckNvrtc(copy(program, text.data())));
  return text;
}

// NVRTC itself keeps what it compiles in the driver's cache on disk.
absl::StatusOr<std::string> RunNvrtc(const std::string& source, const std::string& architecture) {
  std::vector<const char*> paths, texts;
  for (const Header& header : kMapHeaders) {
    paths.push_back(header.path);
    texts.push_back(header.text);
  }
  nvrtcProgram program = nullptr;
  HR_RETURN_IF_ERROR(CheckNvrtc(
      nvrtcCreateProgram(&program, source.c_str(), "map.cu", std::ssize(paths), texts.data(), paths.data())));
  const absl::Cleanup destroy = [&] { nvrtcDestroyProgram(&program); };

  // Without fused multiply-adds, a program gives the same bits whether or not it has been fused with another.
  const std::string target = "--gpu-architecture=" + architecture;
  const std::array options = {target.c_str(), "--std=c++20", "--ftz=true", "--fmad=false", "--minimal", "-w"};
  if (const absl::Status status = CheckNvrtc(nvrtcCompileProgram(program, options.size(), options.data()));
      !status.ok()) {
    const std::string log = Fetch(program, nvrtcGetProgramLogSize, nvrtcGetProgramLog).value_or("");
    return absl::InternalError(absl::StrCat(status.message(), "\n", log.substr(0, log.find('\0'))));
  }
  if (architecture.starts_with("sm_")) return Fetch(program, nvrtcGetCUBINSize, nvrtcGetCUBIN);
  return Fetch(program, nvrtcGetPTXSize, nvrtcGetPTX);
}

// Each has its own locks, so different sources compile side by side.
struct Compiled {
  std::once_flag once;
  absl::StatusOr<std::string> image;
  std::mutex mutex;
  cudaKernel_t kernel = nullptr;  // which serves every device of the architecture
};

Compiled& Compile(const std::string& source, const std::string& architecture) {
  static auto* mutex = new std::mutex;
  static auto* cache = new std::map<std::pair<std::string, std::string>, Compiled>;
  std::unique_lock lock(*mutex);
  Compiled& compiled = (*cache)[{architecture, source}];
  lock.unlock();
  std::call_once(compiled.once, [&] { compiled.image = RunNvrtc(source, architecture); });
  return compiled;
}

absl::StatusOr<const void*> Load(Compiled& compiled) {
  HR_RETURN_IF_ERROR(compiled.image.status());
  const std::lock_guard lock(compiled.mutex);
  if (compiled.kernel == nullptr) {
    cudaLibrary_t library = nullptr;
    HR_CUDA(cudaLibraryLoadData(&library, compiled.image->data(), nullptr, nullptr, 0, nullptr, nullptr, 0));
    HR_CUDA(cudaLibraryGetKernel(&compiled.kernel, library, kMapEntry));
  }
  HR_RETURN_IF_ERROR(Preload(compiled.kernel));
  return compiled.kernel;
}

}  // namespace

const absl::StatusOr<std::string>& CompileSource(const std::string& source, const std::string& architecture) {
  return Compile(source, architecture).image;
}

std::string ArchitectureFor(int compute_capability) {
  int count = 0;
  nvrtcGetNumSupportedArchs(&count);
  std::vector<int> known(count);
  nvrtcGetSupportedArchs(known.data());
  return std::ranges::count(known, compute_capability) > 0 ? absl::StrCat("sm_", compute_capability) : "compute_80";
}

absl::StatusOr<Routine> MapRoutine(const gpu::Map& map, int compute_capability) {
  HR_ASSIGN_OR_RETURN(MapKernel kernel, WriteMap(map));
  HR_ASSIGN_OR_RETURN(const void* entry,
                      Load(Compile(std::exchange(kernel.source, {}), ArchitectureFor(compute_capability))));
  return Routine([entry, kernel = std::move(kernel)](const Lane& lane, Pointers args, void*) {
    auto parameter = kernel.Parameter(args);
    void* parameters[] = {parameter.data()};
    return lane.Launch(entry, kernel.threads, parameters);
  });
}

}  // namespace hr::cuda
