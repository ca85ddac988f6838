// Between bytes and Unicode's code points.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/status.h"

namespace hr::ops {

inline constexpr int32_t kLastCode = 0x10FFFF;
inline constexpr int32_t kReplacementCode = 0xFFFD;
inline constexpr int32_t kMalformed = -1;

inline bool IsSurrogate(int32_t code) { return code >= 0xD800 && code <= 0xDFFF; }
// Whether a byte of UTF-8 is not the first of its character.
inline bool IsContinuation(char byte) { return (byte & 0xC0) == 0x80; }

struct Encoding {
  enum Form : uint8_t { kUtf8, kUtf16, kUtf32, kLatin1, kAscii };
  enum Order : uint8_t { kBig, kLittle, kMarked };  // without a byte-order mark, kMarked is big-endian

  // Case and punctuation do not matter.
  static absl::StatusOr<Encoding> Named(std::string_view name);

  Form form = kUtf8;
  Order order = kBig;
};

// Reads the characters of a string, which must outlive it.
class Decoder {
 public:
  explicit Decoder(std::string_view text, Encoding encoding = {});

  bool done() const { return at_ == text_.size(); }
  // Where the next character starts. A byte-order mark counts as part of the first.
  int64_t offset() const { return at_ == mark_ ? 0 : static_cast<int64_t>(at_); }
  // A code point, or kMalformed for the longest stretch of bytes that could have begun one.
  int32_t Next();

 private:
  int32_t NextUtf8();
  int32_t NextUtf16();
  // What is left counts as malformed if it is less than a unit.
  int64_t TakeUnit(size_t bytes);

  std::string_view text_;
  Encoding encoding_;
  size_t at_ = 0;
  size_t mark_ = 0;  // its length
};

// `form` is one of the UTFs, which is written big-endian. A surrogate becomes kReplacementCode.
void AppendCode(int32_t code, Encoding::Form form, std::string& text);

}  // namespace hr::ops
