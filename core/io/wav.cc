// A WAV file is "RIFF", a size, "WAVE", and chunks: a name of 4 letters, a size, and that many bytes. Chunk "fmt "
// holds a Format, and the later chunk "data" the samples, with their channels interleaved.
#include "core/io/wav.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <utility>

#include "absl/strings/escaping.h"
#include "core/io/coding.h"

namespace hr {
namespace {

constexpr uint16_t kPcm = 1;
constexpr uint16_t kExtensible = 0xFFFE;  // the real encoding follows, at this offset of the chunk
constexpr size_t kExtendedEncoding = 24;
constexpr float kFullScale = 32768;

struct Format {
  uint16_t encoding;
  uint16_t channels;
  uint32_t rate;
  uint32_t bytes_per_second;
  uint16_t bytes_per_frame;
  uint16_t bits;
};
static_assert(sizeof(Format) == 16);

// Removes the chunks up to the one of this name from the front of `rest`, and returns what that one holds.
absl::StatusOr<std::string_view> TakeChunk(std::string_view& rest, std::string_view name) {
  while (rest.size() >= 8) {
    const std::string_view found = rest.substr(0, 4), content = rest.substr(8, FixedAt<uint32_t>(rest, 4));
    HR_REQUIRE(content.size() == FixedAt<uint32_t>(rest, 4), "the WAV file ends within its chunk '",
               absl::CHexEscape(found), "'");
    rest.remove_prefix(8 + content.size());
    // Not every writer pads a chunk to an even size.
    if (content.size() % 2 == 1 && rest.starts_with('\0')) rest.remove_prefix(1);
    if (found == name) return content;
  }
  return Invalid("the WAV file has no chunk '", name, "'");
}

absl::StatusOr<Format> ReadFormat(std::string_view chunk) {
  HR_REQUIRE(chunk.size() >= sizeof(Format), "the format chunk of the WAV file has only ", chunk.size(), " bytes");
  Format format{};
  std::memcpy(&format, chunk.data(), sizeof format);
  if (format.encoding == kExtensible && chunk.size() >= kExtendedEncoding + 2) {
    format.encoding = FixedAt<uint16_t>(chunk, kExtendedEncoding);
  }
  HR_REQUIRE(format.encoding == kPcm && format.bits == 16, "a WAV file must hold 16-bit PCM, but this one has ",
             format.bits, " bits in encoding ", format.encoding);
  HR_REQUIRE(format.channels > 0 && format.bytes_per_frame == 2 * format.channels &&
                 format.bytes_per_second == format.rate * format.bytes_per_frame,
             "the channels and the rates in the header of the WAV file do not agree");
  return format;
}

}  // namespace

absl::StatusOr<Sound> DecodeWav(std::string_view bytes) {
  HR_REQUIRE(bytes.size() >= 12 && bytes.starts_with("RIFF") && bytes.substr(8, 4) == "WAVE",
             "the sound is not a WAV file: it starts with \"", absl::CHexEscape(bytes.substr(0, 16)), "\"");
  bytes.remove_prefix(12);
  HR_ASSIGN_OR_RETURN(const std::string_view header, TakeChunk(bytes, "fmt "));
  HR_ASSIGN_OR_RETURN(const Format format, ReadFormat(header));
  HR_ASSIGN_OR_RETURN(const std::string_view data, TakeChunk(bytes, "data"));
  HR_ASSIGN_OR_RETURN(Tensor samples,
                      Tensor::Allocate(kFloat, {std::ssize(data) / format.bytes_per_frame, format.channels}));
  for (size_t i = 0; float& sample : samples.values<float>()) sample = FixedAt<int16_t>(data, 2 * i++) / kFullScale;
  return Sound{std::move(samples), format.rate};
}

absl::StatusOr<std::string> EncodeWav(const Sound& sound) {
  constexpr int64_t kHeaderSize = 44;
  const int64_t channels = sound.samples.shape()[1], size = 2 * sound.samples.num_elements();
  HR_REQUIRE(sound.rate > 0, "the sample rate must be positive, but is ", sound.rate);
  HR_REQUIRE(channels > 0 && 2 * channels <= std::numeric_limits<uint16_t>::max() &&
                 kHeaderSize + size <= std::numeric_limits<uint32_t>::max(),
             "a WAV file cannot hold samples of shape ", sound.samples.shape());

  std::string bytes = "RIFF";
  bytes.reserve(kHeaderSize + size);
  PutFixed<uint32_t>(kHeaderSize + size - 8, bytes);
  bytes += "WAVEfmt ";
  PutFixed<uint32_t>(sizeof(Format), bytes);
  PutFixed(Format{.encoding = kPcm,
                  .channels = static_cast<uint16_t>(channels),
                  .rate = static_cast<uint32_t>(sound.rate),
                  .bytes_per_second = static_cast<uint32_t>(sound.rate * 2 * channels),
                  .bytes_per_frame = static_cast<uint16_t>(2 * channels),
                  .bits = 16},
           bytes);
  bytes += "data";
  PutFixed<uint32_t>(size, bytes);
  for (const float sample : sound.samples.values<float>()) {
    const float step =
        std::isnan(sample) ? 0 : std::clamp(std::round(sample * kFullScale), -kFullScale, kFullScale - 1);
    PutFixed(static_cast<int16_t>(step), bytes);
  }
  return bytes;
}

}  // namespace hr
