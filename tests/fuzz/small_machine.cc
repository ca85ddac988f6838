// Large allocations fail, as on a small machine. Mutants ask for many, and a sanitizer would end the process.
#include <cstdlib>
#include <new>

void* operator new(size_t bytes) {
  constexpr size_t kLargest = 32 << 20;
  void* block = bytes <= kLargest ? std::malloc(bytes) : nullptr;
  return block != nullptr ? block : throw std::bad_alloc();
}
void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, size_t) noexcept { std::free(block); }
