// libFuzzer's entry points. HEADRACE_FUZZ_TARGET names the target.
#include <cstdlib>
#include <memory>
#include <new>

#include "absl/strings/str_join.h"
#include "tests/fuzz/mutator.h"
#include "tests/fuzz/target.h"

// The sanitizer's own would end the process where memory is short. With this one the engine meets a small machine.
void* operator new(size_t bytes) {
  constexpr size_t kLargest = 32 << 20;
  void* block = bytes <= kLargest ? std::malloc(bytes) : nullptr;
  return block != nullptr ? block : throw std::bad_alloc();
}
void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, size_t) noexcept { std::free(block); }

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

void MutatePart(std::string& part, const google::protobuf::Message* kind, std::mt19937& random) {
  const std::unique_ptr<google::protobuf::Message> message(kind != nullptr ? kind->New() : nullptr);
  if (message == nullptr || random() % 8 == 0 || !message->ParseFromString(part)) return MutateBytes(part);
  for (int changes = 1 + static_cast<int>(random() % 2); changes > 0; --changes) Mutate(*message, random, MutateBytes);
  part = message->SerializeAsString();
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  Chosen().read(Split({reinterpret_cast<const char*>(data), size})).IgnoreError();
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t most, unsigned seed) {
  std::mt19937 random(seed);
  Parts parts = Split({reinterpret_cast<const char*>(data), size});
  const size_t place = random() % 2 == 0 ? 0 : random() % parts.size();
  MutatePart(parts[place], Chosen().kind != nullptr ? Chosen().kind(place) : nullptr, random);
  return absl::StrJoin(parts, kSeparator).copy(reinterpret_cast<char*>(data), most);
}
// NOLINTEND(readability-identifier-naming)

}  // namespace hr::fuzz
