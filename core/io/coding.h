// The numbers and checksums of LevelDB's formats. Fixed-size numbers are little-endian, as this machine's are.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "absl/crc/crc32c.h"

namespace hr {

static_assert(std::endian::native == std::endian::little);

// The CRC32C of the bytes that `crc` is of, followed by these. Abseil's uses the processor's instruction only if it was
// itself compiled for it.
absl::crc32c_t Crc(std::string_view bytes, absl::crc32c_t crc = absl::crc32c_t(0));

// What is stored in place of a CRC, because the CRC of bytes that hold their own CRC is a poor check.
inline uint32_t Masked(absl::crc32c_t crc) { return std::rotr(static_cast<uint32_t>(crc), 15) + 0xA282EAD8U; }

template <class T>
void PutFixed(T number, std::string& out) {
  out.append(reinterpret_cast<const char*>(&number), sizeof number);
}

// `bytes` must be long enough.
template <class T>
T FixedAt(std::string_view bytes, size_t offset) {
  T number = 0;
  std::memcpy(&number, bytes.data() + offset, sizeof number);
  return number;
}

inline void PutVarint(uint64_t number, std::string& out) {
  for (; number >= 0x80; number >>= 7) out += static_cast<char>(number | 0x80);
  out += static_cast<char>(number);
}

// Removes a number from the front of `bytes`; false if there is none.
inline bool TakeVarint(std::string_view& bytes, uint64_t& number) {
  number = 0;
  for (int shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(bytes.front());
    bytes.remove_prefix(1);
    number |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return true;
  }
  return false;
}

}  // namespace hr
