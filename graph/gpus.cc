#include "graph/gpus.h"

#include <dlfcn.h>

#include <filesystem>

#include "core/machine.h"
#include "graph/plugin.h"

namespace hr {
namespace {

absl::StatusOr<std::vector<Device*>> (*find_gpus)() = nullptr;
Device* (*make_virtual_gpu)(int) = nullptr;

absl::StatusOr<std::vector<Device*>> LoadGpus() {
  // The plugin's libraries are large, so they are not loaded in vain.
  if (dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL) == nullptr) {
    return absl::NotFoundError(absl::StrCat("no NVIDIA driver is installed (", dlerror(), ")"));
  }
  std::error_code ignored;
  if (!std::filesystem::exists(CudaPluginPath(), ignored)) {
    return absl::NotFoundError("Headrace was built without the CUDA toolkit: there is no " + CudaPluginPath());
  }
  HR_RETURN_IF_ERROR(LoadPlugin(CudaPluginPath()));
  HR_REQUIRE(find_gpus != nullptr, CudaPluginPath(), " is not a back end for GPUs");
  return find_gpus();
}

}  // namespace

RegisteredGpus::RegisteredGpus(absl::StatusOr<std::vector<Device*>> (*find)()) noexcept { find_gpus = find; }

RegisteredVirtualGpus::RegisteredVirtualGpus(Device* (*make)(int)) noexcept { make_virtual_gpu = make; }

const absl::StatusOr<std::vector<Device*>>& RealGpus() {
  static const auto* gpus = new absl::StatusOr(LoadGpus());
  return *gpus;
}

std::string CudaPluginPath() { return BesideEngine("libheadrace_cuda.so"); }

Device* VirtualGpu(int ordinal) { return make_virtual_gpu(ordinal); }

}  // namespace hr
