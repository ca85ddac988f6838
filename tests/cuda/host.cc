#include "tests/cuda/host.h"

#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <string>

#include "ops/cuda/map_compiler.h"
#include "ops/cuda/map_source.h"

namespace hr::cuda {
namespace {

using Grid = void (*)(const void* parameter);

constexpr char kBefore[] = R"(#define __global__
static struct { unsigned x; } gridDim = {2}, blockDim = {3}, blockIdx, threadIdx;
)";

constexpr char kAfter[] = R"(
extern "C" void grid(const Parameter* parameter) {
  for (blockIdx.x = gridDim.x; blockIdx.x-- > 0;) {
    for (threadIdx.x = 0; threadIdx.x < blockDim.x; ++threadIdx.x) map(*parameter);
  }
})";

Grid Build(const std::string& source, const std::filesystem::path& folder) {
  for (const Header& header : kMapHeaders) {
    std::filesystem::create_directories((folder / header.path).parent_path());
    std::ofstream(folder / header.path) << header.text;
  }
  std::ofstream(folder / "map.cc") << kBefore << source << kAfter;
  // A pack that is not aligned would fault on a GPU, and this makes it fault here.
  const std::string command =
      absl::StrCat("cd '", folder.string(), "' && \"$CXX\" -std=c++20 -shared -fPIC -I. map.cc ",
                   "-fsanitize=alignment -fsanitize-undefined-trap-on-error -o map.so");
  HR_CHECK(std::system(command.c_str()) == 0);  // NOLINT(bugprone-command-processor)
  void* library = dlopen((folder / "map.so").c_str(), RTLD_NOW | RTLD_LOCAL);
  HR_CHECK(library != nullptr);
  return reinterpret_cast<Grid>(dlsym(library, "grid"));
}

}  // namespace

void RunOnHost(const gpu::Map& map, Pointers args) {
  static auto* built = new std::map<std::string, Grid>;
  const MapKernel kernel = WriteMap(map).value();
  Grid& grid = (*built)[kernel.source];
  if (grid == nullptr) {
    for (const char* architecture : {"sm_80", "sm_90"}) {
      EXPECT_EQ(CompileSource(kernel.source, architecture).status(), absl::OkStatus()) << kernel.source;
    }
    grid = Build(kernel.source, absl::StrCat(testing::TempDir(), "/map", built->size()));
  }
  grid(kernel.Parameter(args).data());
}

}  // namespace hr::cuda
