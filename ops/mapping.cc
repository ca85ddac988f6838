#include "ops/mapping.h"

#include "absl/strings/escaping.h"
#include "core/machine.h"

namespace hr::ops {

std::string Quoted(std::string_view text) {
  constexpr size_t kLongest = 100;
  return absl::StrCat("'", absl::CHexEscape(text.substr(0, kLongest)), text.size() > kLongest ? "...'" : "'");
}

absl::Status CheckRoom(Dim bytes) {
  static const int64_t limit = static_cast<int64_t>(UsableMemory() / 4);  // what grows by doubling needs slack
  if (bytes.size() <= limit) return absl::OkStatus();
  return absl::ResourceExhaustedError(absl::StrCat("its result needs ", bytes, " bytes, which is too much memory"));
}

}  // namespace hr::ops
