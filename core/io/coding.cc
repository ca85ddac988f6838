#include "core/io/coding.h"

namespace hr {
namespace {

#if defined(__x86_64__)
[[gnu::target("sse4.2")]] absl::crc32c_t CrcByInstruction(std::string_view bytes, absl::crc32c_t before) {
  uint64_t crc = ~static_cast<uint32_t>(before);
  for (; bytes.size() >= sizeof crc; bytes.remove_prefix(sizeof crc))
    crc = __builtin_ia32_crc32di(crc, FixedAt<uint64_t>(bytes, 0));
  for (const char byte : bytes) crc = __builtin_ia32_crc32qi(crc, byte);
  return absl::crc32c_t(~static_cast<uint32_t>(crc));
}
#endif

}  // namespace

absl::crc32c_t Crc(std::string_view bytes, absl::crc32c_t crc) {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("sse4.2")) return CrcByInstruction(bytes, crc);
#endif
  return absl::ExtendCrc32c(crc, bytes);
}

}  // namespace hr
