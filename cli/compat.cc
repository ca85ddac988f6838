// headrace compat. Only the Python package knows its names, so the program becomes a Python that asks it.
#include "cli/compat.h"

#include <dlfcn.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "absl/strings/ascii.h"

namespace hr::cli {
namespace {

namespace fs = std::filesystem;

// The wheel's command names its Python. Otherwise the package was built for the one beside this program's libraries.
std::string FindPython() {
  if (const char* named = std::getenv("HEADRACE_PYTHON"); named != nullptr && *named != '\0') return named;
  Dl_info library;
  void (*const function)(std::string*) = absl::AsciiStrToLower;
  if (dladdr(reinterpret_cast<void*>(function), &library) != 0) {
    std::error_code ignored;
    const fs::path python = fs::canonical(library.dli_fname, ignored).parent_path().parent_path() / "bin/python3";
    if (access(python.c_str(), X_OK) == 0) return python;
  }
  return "python3";
}

// Puts the package that was built with this program, if there is one, first on Python's path.
void OfferPackage() {
  std::error_code ignored;
  const fs::path site = fs::canonical("/proc/self/exe", ignored).parent_path().parent_path() / "python/site";
  if (!fs::exists(site / "headrace", ignored)) return;
  const char* path = std::getenv("PYTHONPATH");
  setenv("PYTHONPATH", (site.string() + (path != nullptr && *path != '\0' ? std::string(":") + path : "")).c_str(), 1);
}

}  // namespace

int SurveyNames(const std::vector<std::string>& paths) {
  OfferPackage();
  const std::string python = FindPython();
  // -P keeps the current folder, which may be the one surveyed, off Python's path.
  std::vector<const char*> arguments = {python.c_str(), "-P", "-m", "headrace.legacy.survey"};
  for (const std::string& path : paths) arguments.push_back(path.c_str());
  arguments.push_back(nullptr);
  execvp(python.c_str(), const_cast<char* const*>(arguments.data()));
  std::fprintf(stderr, "headrace: compat needs a Python with the headrace package, and cannot run %s: %s\n",
               python.c_str(), std::strerror(errno));
  return 1;
}

}  // namespace hr::cli
