// Runs inputs without libFuzzer, in any build.
//
//   replay TARGET FILE...   prints a line for each: "ok", or why it was refused
//   replay --parts FILE...  replaces each graph with the first part of an input for "worker", or removes it
#include <filesystem>
#include <fstream>
#include <iostream>
#include <iterator>

#include "absl/strings/escaping.h"
#include "tests/fuzz/target.h"

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): that is a fault like any other
  namespace fuzz = hr::fuzz;
  HR_CHECK(argc > 1);
  const std::string target = argv[1];
  for (const char* path : absl::MakeSpan(argv + 2, argv + argc)) {
    if (target == "--parts") {
      const absl::StatusOr<std::string> part = fuzz::PartOf(path);
      std::filesystem::remove(path);
      if (part.ok()) std::ofstream(path, std::ios::binary) << *part;
      continue;
    }
    std::ifstream file(path, std::ios::binary);
    const absl::Status status =
        fuzz::Targets().at(target).read(fuzz::Split(std::string(std::istreambuf_iterator(file), {})));
    std::cout << (status.ok() ? "ok" : absl::CHexEscape(status.message())) << "\n" << std::flush;
  }
}
