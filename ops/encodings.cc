#include "ops/encodings.h"

#include <utility>

#include "absl/strings/ascii.h"
#include "core/io/utf8.h"

namespace hr::ops {
namespace {

constexpr int32_t kByteOrderMark = 0xFEFF;
constexpr int32_t kFirstLead = 0xD800;
constexpr int32_t kFirstTrail = 0xDC00;
constexpr int32_t kFirstPaired = 0x10000;

void AppendUnit(int32_t unit, int bytes, std::string& text) {
  for (int i = bytes - 1; i >= 0; --i) text += static_cast<char>(unit >> (8 * i));
}

}  // namespace

absl::StatusOr<Encoding> Encoding::Named(std::string_view name) {
  static constexpr std::pair<std::string_view, Encoding> kNames[] = {{"utf8", {kUtf8}},
                                                                     {"utf16", {kUtf16, kMarked}},
                                                                     {"utf16be", {kUtf16}},
                                                                     {"utf16le", {kUtf16, kLittle}},
                                                                     {"utf32", {kUtf32, kMarked}},
                                                                     {"utf32be", {kUtf32}},
                                                                     {"utf32le", {kUtf32, kLittle}},
                                                                     {"iso88591", {kLatin1}},
                                                                     {"latin1", {kLatin1}},
                                                                     {"usascii", {kAscii}},
                                                                     {"ascii", {kAscii}}};
  std::string plain = absl::AsciiStrToLower(name);
  std::erase_if(plain, [](char c) { return !absl::ascii_isalnum(c); });
  for (const auto& [known, encoding] : kNames) {
    if (known == plain) return encoding;
  }
  return Invalid("the encoding '", name, "' is not one of UTF-8, UTF-16, UTF-32, ISO-8859-1 and US-ASCII");
}

Decoder::Decoder(std::string_view text, Encoding encoding) : text_(text), encoding_(encoding) {
  if (encoding.order != Encoding::kMarked) return;
  for (const Encoding::Order order : {Encoding::kLittle, Encoding::kBig}) {
    encoding_.order = order;
    if (TakeUnit(encoding.form == Encoding::kUtf16 ? 2 : 4) == kByteOrderMark) break;
    at_ = 0;
  }
  mark_ = at_;
}

int32_t Decoder::Next() {
  if (encoding_.form == Encoding::kUtf8) return NextUtf8();
  if (encoding_.form == Encoding::kUtf16) return NextUtf16();
  const int64_t unit = TakeUnit(encoding_.form == Encoding::kUtf32 ? 4 : 1);
  const auto code = static_cast<int32_t>(unit);
  return unit > (encoding_.form == Encoding::kAscii ? 0x7F : kLastCode) || IsSurrogate(code) ? kMalformed : code;
}

int32_t Decoder::NextUtf8() {
  const auto lead = static_cast<uint8_t>(text_[at_++]);
  if (lead < 0x80) return lead;
  if (lead < 0xC2 || lead > 0xF4) return kMalformed;
  const int tail = lead < 0xE0 ? 1 : lead < 0xF0 ? 2 : 3;
  // The range of the second byte rules out overlong forms, surrogates and what is beyond Unicode.
  int low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  int high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  int32_t code = lead & 0x3F >> tail;
  for (int i = 0; i < tail; ++i, ++at_, low = 0x80, high = 0xBF) {
    const int byte = done() ? 0 : static_cast<uint8_t>(text_[at_]);
    if (byte < low || byte > high) return kMalformed;
    code = code << 6 | (byte & 0x3F);
  }
  return code;
}

int32_t Decoder::NextUtf16() {
  const auto lead = static_cast<int32_t>(TakeUnit(2));
  if (!IsSurrogate(lead)) return lead;
  if (lead >= kFirstTrail) return kMalformed;
  const auto trail = static_cast<int32_t>(TakeUnit(2));
  if (IsSurrogate(trail) && trail >= kFirstTrail)
    return kFirstPaired + ((lead - kFirstLead) << 10) + trail - kFirstTrail;
  if (trail != kMalformed) at_ -= 2;
  return kMalformed;
}

int64_t Decoder::TakeUnit(size_t bytes) {
  const std::string_view unit = text_.substr(at_, bytes);
  at_ += unit.size();
  if (unit.size() < bytes) return kMalformed;
  int64_t number = 0;
  for (size_t i = 0; i < bytes; ++i) {
    number = number << 8 | static_cast<uint8_t>(unit[encoding_.order == Encoding::kLittle ? bytes - 1 - i : i]);
  }
  return number;
}

void AppendCode(int32_t code, Encoding::Form form, std::string& text) {
  if (IsSurrogate(code)) code = kReplacementCode;
  if (form == Encoding::kUtf8) {
    AppendUtf8(code, text);
  } else if (form == Encoding::kUtf16 && code >= kFirstPaired) {
    AppendUnit(kFirstLead + ((code - kFirstPaired) >> 10), 2, text);
    AppendUnit(kFirstTrail + (code & 0x3FF), 2, text);
  } else {
    AppendUnit(code, form == Encoding::kUtf16 ? 2 : 4, text);
  }
}

}  // namespace hr::ops
