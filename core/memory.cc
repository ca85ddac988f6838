#include "core/memory.h"

#include <sys/mman.h>
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

#include <array>
#include <new>

#include "absl/strings/str_format.h"
#include "core/machine.h"

namespace hr {
namespace {

// Gives std::allocate_shared room for the block behind its own bookkeeping.
template <class T>
struct TailAllocator {
  using value_type = T;

  TailAllocator(size_t bytes, void** tail) : bytes(bytes), tail(tail) {}
  template <class U>
  explicit TailAllocator(const TailAllocator<U>& other) : bytes(other.bytes), tail(other.tail) {}

  T* allocate(size_t count) {
    size_t room = bytes + kAlignment;
    auto* head = static_cast<T*>(::operator new(count * sizeof(T) + room));
    *tail = head + count;
    std::align(kAlignment, bytes, *tail, room);
#ifdef __SANITIZE_ADDRESS__  // it would miss what strays into the padding
    ASAN_POISON_MEMORY_REGION(head + count, bytes + kAlignment);
    ASAN_UNPOISON_MEMORY_REGION(*tail, bytes);
#endif
    return head;
  }
  void deallocate(T* head, size_t) { ::operator delete(head); }
  bool operator==(const TailAllocator&) const { return true; }

  size_t bytes;
  void** tail;
};

class Strings {
 public:
  Strings(void* const* block, int64_t count) : first_(static_cast<std::string*>(*block)), count_(count) {
    std::uninitialized_default_construct_n(first_, count_);
  }
  Strings(const Strings&) = delete;
  ~Strings() { std::destroy_n(first_, count_); }

 private:
  std::string* first_;
  int64_t count_;
};

// Huge pages spare large tensors most of their page faults and TLB misses. The advice may be ignored.
void AdviseHugePages(void* block, size_t bytes) {
  constexpr size_t kHugePage = size_t{2} << 20;
  if (bytes >= 2 * kHugePage && std::align(kHugePage, kHugePage, block, bytes) != nullptr) {
    madvise(block, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
  }
}

}  // namespace

absl::StatusOr<int64_t> TensorBytes(DType dtype, const Shape& shape) {
  const int64_t bytes = (Dim(shape.num_elements()) * SizeOf(dtype)).size();
  if (bytes <= UsableMemory()) return bytes;
  double exact = SizeOf(dtype);
  for (const int64_t size : shape.sizes()) exact *= static_cast<double>(size);
  return absl::ResourceExhaustedError(absl::StrCat("out of memory: a tensor of ", dtype, shape, " needs ",
                                                   FormatBytes(exact), ", and this machine has ",
                                                   FormatBytes(UsableMemory())));
}

absl::StatusOr<std::shared_ptr<void>> AllocateBlock(int64_t bytes, int64_t strings) {
  const auto refuse = [&] {
    return absl::ResourceExhaustedError("out of memory: cannot allocate " + FormatBytes(bytes));
  };
  constexpr int64_t kWorthAsking = int64_t{128} << 20;
  if (bytes >= kWorthAsking && bytes > AvailableMemory()) return refuse();
  try {
    void* block = nullptr;
    auto owner = std::allocate_shared<Strings>(TailAllocator<Strings>(bytes, &block), &block, strings);
    AdviseHugePages(block, bytes);
    return std::shared_ptr<void>(std::move(owner), block);
  } catch (const std::bad_alloc&) {
    return refuse();
  }
}

std::string FormatBytes(double bytes) {
  constexpr std::array kUnits = {"bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  size_t unit = 0;
  for (; bytes >= 1024 && unit + 1 < kUnits.size(); ++unit) bytes /= 1024;
  return absl::StrFormat("%.4g %s", bytes, kUnits[unit]);
}

}  // namespace hr
