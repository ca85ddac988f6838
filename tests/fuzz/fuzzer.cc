// libFuzzer's entry points. HEADRACE_FUZZ_TARGET names the target.
#include <cstdlib>

#include "tests/fuzz/mutator.h"
#include "tests/fuzz/target.h"

// NOLINTBEGIN(readability-identifier-naming)
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t most);

namespace hr::fuzz {
namespace {

const Target& Chosen() {
  static const Target& target =
      Targets().at(std::string(absl::NullSafeStringView(std::getenv("HEADRACE_FUZZ_TARGET"))));
  return target;
}

void MutateBytes(std::string& bytes) {
  const size_t size = bytes.size();
  bytes.resize(2 * size + 16);
  bytes.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(bytes.data()), size, bytes.size()));
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  Chosen().read(Split({reinterpret_cast<const char*>(data), size})).IgnoreError();
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed) {
  char* bytes = reinterpret_cast<char*>(data);
  return Mutant(Chosen(), {bytes, size}, seed, MutateBytes).copy(bytes, most);
}
// NOLINTEND(readability-identifier-naming)

}  // namespace hr::fuzz
