// What libheadrace_cuda.so offers to the engine.
#include "graph/plugin.h"

#include <string>

#include "graph/gpus.h"
#include "ops/cuda/gpus.h"
#include "ops/cuda/map_compiler.h"
#include "ops/cuda/map_source.h"

HR_PLUGIN();

namespace hr::cuda {
namespace {

const RegisteredGpus kGpus(FindGpus);

absl::Status CheckMap(const gpu::Map& map) {
  HR_ASSIGN_OR_RETURN(const MapKernel kernel, WriteMap(map));
  return CompileSource(kernel.source, "compute_80").status();
}

}  // namespace
}  // namespace hr::cuda

// For tests without a GPU: whether NVRTC compiles the kernel of a `const gpu::Map*`. The result is null, or an error's
// text, which lasts until this thread calls again.
extern "C" __attribute__((visibility("default"))) const char* headrace_cuda_check_map(const void* map) {
  thread_local std::string error;
  const absl::Status status = hr::cuda::CheckMap(*static_cast<const hr::gpu::Map*>(map));
  error = status.message();
  return status.ok() ? nullptr : error.c_str();
}
