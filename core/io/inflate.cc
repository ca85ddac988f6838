#include "core/io/inflate.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <array>

#include "absl/cleanup/cleanup.h"

namespace hr {

absl::StatusOr<std::string> Inflate(std::string_view bytes, bool gzip,
                                    absl::FunctionRef<absl::Status(int64_t)> may_grow) {
  constexpr int kGzipHeader = 16;
  constexpr size_t kPiece = 1 << 16;
  z_stream stream = {};
  if (inflateInit2(&stream, MAX_WBITS + (gzip ? kGzipHeader : 0)) != Z_OK) {
    return absl::ResourceExhaustedError("there is no memory to decompress in");
  }
  const absl::Cleanup end = [&] { inflateEnd(&stream); };
  std::string result;
  std::array<char, kPiece> piece;
  for (;;) {
    const auto offered = static_cast<uInt>(std::min(bytes.size(), kPiece));
    stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
    stream.avail_in = offered;
    stream.next_out = reinterpret_cast<Bytef*>(piece.data());
    stream.avail_out = kPiece;
    const int outcome = inflate(&stream, Z_NO_FLUSH);
    if (outcome != Z_OK && outcome != Z_STREAM_END) {
      return absl::DataLossError(
          absl::StrCat("the compressed data is damaged: ", stream.msg != nullptr ? stream.msg : "it is cut short"));
    }
    bytes.remove_prefix(offered - stream.avail_in);
    result.append(piece.data(), kPiece - stream.avail_out);
    HR_RETURN_IF_ERROR(may_grow(std::ssize(result)));
    if (outcome != Z_STREAM_END) continue;
    if (!gzip || bytes.empty()) return result;
    inflateReset(&stream);
  }
}

}  // namespace hr
