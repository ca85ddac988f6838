#include "core/machine.h"

#include <dlfcn.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <limits>
#include <string>
#include <vector>

namespace hr {
namespace {

// The folders whose limits bind this process under cgroup v2: its own group and those above it.
std::vector<std::string> CgroupFolders() {
  std::string path;
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    if (line.starts_with("0::/")) path = line.substr(3);
  }
  std::vector<std::string> folders = {"/sys/fs/cgroup"};
  for (; path.size() > 1; path.resize(path.rfind('/'))) folders.push_back("/sys/fs/cgroup" + path);
  return folders;
}

// The number in the given place of a file; 0 if the file is absent or says "max".
int64_t ReadNumber(const std::string& path, int place = 0) {
  std::ifstream file(path);
  int64_t number = 0;
  for (int i = 0; i <= place; ++i) file >> number;
  return file ? number : 0;
}

}  // namespace

int UsableCores() {
  static const int64_t quota = [] {
    int64_t cores = std::numeric_limits<int>::max();
    const auto limit = [&](int64_t time, int64_t period) {
      if (time > 0 && period > 0) cores = std::min(cores, (time + period - 1) / period);
    };
    for (const std::string& folder : CgroupFolders()) {
      limit(ReadNumber(folder + "/cpu.max"), ReadNumber(folder + "/cpu.max", 1));
    }
    limit(ReadNumber("/sys/fs/cgroup/cpu/cpu.cfs_quota_us"), ReadNumber("/sys/fs/cgroup/cpu/cpu.cfs_period_us"));
    return cores;
  }();
  cpu_set_t set;
  const int64_t cores = sched_getaffinity(0, sizeof set, &set) == 0 ? CPU_COUNT(&set) : sysconf(_SC_NPROCESSORS_ONLN);
  return static_cast<int>(std::clamp<int64_t>(cores, 1, quota));
}

int64_t UsableMemory() {
  static const int64_t usable = [] {
    int64_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    const auto limit = [&](int64_t most) { bytes = most > 0 ? std::min(bytes, most) : bytes; };
    for (const std::string& folder : CgroupFolders()) limit(ReadNumber(folder + "/memory.max"));
    limit(ReadNumber("/sys/fs/cgroup/memory/memory.limit_in_bytes"));
    return bytes;
  }();
  return usable;
}

int64_t AvailableMemory() {
  std::ifstream report("/proc/meminfo");
  int64_t bytes = 0, kibibytes = 0;
  for (std::string key, unit; report >> key >> kibibytes && std::getline(report, unit);) {
    if (key == "MemAvailable:" || key == "SwapFree:") bytes += kibibytes * 1024;
  }
  return bytes > 0 ? std::min(bytes, UsableMemory()) : UsableMemory();
}

std::string BesideEngine(std::string_view name) {
  static const int kInEngine = 0;
  Dl_info engine = {};
  dladdr(&kInEngine, &engine);
  std::error_code ignored;
  return std::filesystem::weakly_canonical(engine.dli_fname, ignored).replace_filename(name);
}

}  // namespace hr
