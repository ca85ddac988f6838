// Runs inputs without libFuzzer, in any build.
//
//   replay TARGET FILE...                     prints a line for each: "ok", or why it was refused
//   replay --mutants FIRST END TARGET FILE... the same for mutants by their numbers, each left as "mutant" in Scratch()
//   replay --parts FILE...                    replaces each graph with a first part for "worker", or removes it
#include <filesystem>
#include <fstream>
#include <iostream>
#include <random>

#include "absl/strings/escaping.h"
#include "core/io/file.h"
#include "tests/fuzz/mutator.h"

namespace hr::fuzz {
namespace {

using Words = absl::Span<const std::string>;

void Run(const Target& target, std::string_view input) {
  const absl::Status status = target.read(Split(input));
  std::cout << (status.ok() ? "ok" : absl::CHexEscape(status.message())) << "\n" << std::flush;
}

void RunMutant(const Target& target, Words paths, unsigned number) {
  std::mt19937 random(number);
  const auto mutate_bytes = [&](std::string& bytes) {
    const size_t place = random() % (bytes.size() + 1), removed = random() % 4 > 0 ? 1 : random() % 9;
    bytes.replace(place, removed, random() % 4 > 0 ? removed : random() % 9, static_cast<char>(random()));
  };
  std::string input = ReadFile(paths[random() % paths.size()]).value();
  do {
    input = Mutant(target, input, random(), mutate_bytes);
  } while (random() % 3 == 0);
  WriteScratch("mutant", input);
  Run(target, input);
}

void ReplaceWithPart(const std::string& path) {
  const absl::StatusOr<std::string> part = PartOf(path);
  std::filesystem::remove(path);
  if (part.ok()) std::ofstream(path, std::ios::binary) << *part;
}

void Main(Words words) {
  HR_CHECK(!words.empty());
  if (words[0] == "--parts") {
    for (const std::string& path : words.subspan(1)) ReplaceWithPart(path);
  } else if (words[0] == "--mutants") {
    HR_CHECK(words.size() > 4);
    for (int number = std::stoi(words[1]); number < std::stoi(words[2]); ++number)
      RunMutant(Targets().at(words[3]), words.subspan(4), number);
  } else {
    for (const std::string& path : words.subspan(1)) Run(Targets().at(words[0]), ReadFile(path).value());
  }
}

}  // namespace
}  // namespace hr::fuzz

int main(int argc, char** argv) { hr::fuzz::Main(std::vector<std::string>(argv + 1, argv + argc)); }
