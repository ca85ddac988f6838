// The only file in C++23, for <stacktrace>.
#include "core/caller.h"

#include <link.h>

#include <cstdint>
#include <stacktrace>

namespace hr {
namespace {

struct Addresses {
  uintptr_t begin = 0, end = 0;

  bool contains(uintptr_t address) const { return address >= begin && address < end; }
};

Addresses FindOwnCode() {
  Addresses code;
  dl_iterate_phdr(
      [](dl_phdr_info* library, size_t, void* result) {
        for (int i = 0; i < library->dlpi_phnum; ++i) {
          const auto& header = library->dlpi_phdr[i];
          const Addresses segment = {library->dlpi_addr + header.p_vaddr,
                                     library->dlpi_addr + header.p_vaddr + header.p_memsz};
          if (header.p_type != PT_LOAD || !segment.contains(reinterpret_cast<uintptr_t>(&FindOwnCode))) continue;
          *static_cast<Addresses*>(result) = segment;
          return 1;
        }
        return 0;
      },
      &code);
  return code;
}

}  // namespace

std::function<FileLine()> NoteCaller() {
  constexpr int kDeepest = 32;
  static const Addresses own = FindOwnCode();
  for (const std::stacktrace_entry& frame : std::stacktrace::current(0, kDeepest)) {
    if (own.contains(frame.native_handle())) continue;
    return [frame] { return FileLine{frame.source_file(), static_cast<int>(frame.source_line())}; };
  }
  return [] { return FileLine(); };
}

}  // namespace hr
