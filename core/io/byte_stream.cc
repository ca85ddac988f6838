#include "core/io/byte_stream.h"

#include <unistd.h>
#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <cerrno>

namespace hr {
namespace {

constexpr size_t kPiece = 1 << 16;

int WindowBits(Compression compression) {
  constexpr int kGzipHeader = 16;
  return MAX_WBITS + (compression == Compression::kGzip ? kGzipHeader : 0);
}

// Calls zlib once, on the start of `from`, and appends what it gives. Returns its outcome.
template <class Call>
int Pump(z_stream& zlib, std::string_view& from, std::string& to, Call call) {
  const size_t offered = std::min(from.size(), kPiece), size = to.size();
  to.resize(size + kPiece);
  zlib.next_in = reinterpret_cast<const Bytef*>(from.data());
  zlib.avail_in = offered;
  zlib.next_out = reinterpret_cast<Bytef*>(to.data() + size);
  zlib.avail_out = kPiece;
  const int outcome = call(offered == from.size());
  from.remove_prefix(offered - zlib.avail_in);
  to.resize(to.size() - zlib.avail_out);
  return outcome;
}

}  // namespace

absl::StatusOr<Compression> CompressionNamed(std::string_view name) {
  HR_REQUIRE(name.empty() || name == "ZLIB" || name == "GZIP", "the compression is '", name,
             "', but must be '', 'ZLIB' or 'GZIP'");
  return name.empty() ? Compression::kNone : name == "ZLIB" ? Compression::kZlib : Compression::kGzip;
}

ByteReader::ByteReader(std::string path, OpenFile file, Compression compression)
    : path_(std::move(path)),
      file_(std::move(file)),
      zlib_(compression != Compression::kNone ? std::make_unique<z_stream>() : nullptr) {}

absl::StatusOr<std::unique_ptr<ByteReader>> ByteReader::Open(const std::string& path, Compression compression) {
  HR_RETURN_IF_ERROR(CheckPath(path));
  OpenFile file = OpenFile::ForReading(path);
  if (!file) return FileError("read", path);
  std::unique_ptr<ByteReader> reader(new ByteReader(path, std::move(file), compression));
  if (reader->zlib_ != nullptr && inflateInit2(reader->zlib_.get(), WindowBits(compression)) != Z_OK) {
    return absl::ResourceExhaustedError("there is no memory to decompress in");
  }
  return reader;
}

ByteReader::~ByteReader() {
  if (zlib_ != nullptr) inflateEnd(zlib_.get());
}

absl::StatusOr<std::string_view> ByteReader::Peek(uint64_t count) {
  for (bool more = true; more && buffer_.size() - used_ < count;) {
    buffer_.erase(0, std::exchange(used_, 0));
    HR_ASSIGN_OR_RETURN(more, zlib_ != nullptr ? Expand() : Read(buffer_));
  }
  return std::string_view(buffer_).substr(used_);
}

void ByteReader::Skip(size_t count) {
  used_ += count;
  offset_ += static_cast<int64_t>(count);
}

void ByteReader::Forget() {
  if (zlib_ != nullptr) return;
  buffer_.resize(used_);
  read_ = offset_;
}

absl::StatusOr<bool> ByteReader::Read(std::string& buffer) {
  const size_t size = buffer.size();
  buffer.resize(size + kPiece);
  const ssize_t got = TEMP_FAILURE_RETRY(pread(file_.get(), buffer.data() + size, kPiece, read_));
  buffer.resize(size + std::max<ssize_t>(got, 0));
  if (got < 0) return FileError("read", path_);
  read_ += got;
  return got > 0;
}

absl::StatusOr<bool> ByteReader::Expand() {
  for (const size_t size = buffer_.size();;) {
    std::string_view rest = packed_;
    const int outcome = Pump(*zlib_, rest, buffer_, [&](bool) { return inflate(zlib_.get(), Z_NO_FLUSH); });
    within_stream_ = outcome != Z_STREAM_END && (within_stream_ || rest.size() < packed_.size());
    packed_.erase(0, packed_.size() - rest.size());
    if (outcome == Z_STREAM_END) inflateReset(zlib_.get());
    if (buffer_.size() > size) return true;
    if (outcome != Z_OK && outcome != Z_STREAM_END && outcome != Z_BUF_ERROR) {
      return absl::DataLossError(
          absl::StrCat("it cannot be decompressed: ", zlib_->msg != nullptr ? zlib_->msg : zError(outcome)));
    }
    if (!packed_.empty()) continue;
    HR_ASSIGN_OR_RETURN(const bool more, Read(packed_));
    if (!more && within_stream_) return absl::DataLossError("its compressed data is cut short");
    if (!more) return false;
  }
}

Compressor::Compressor() : zlib_(std::make_unique<z_stream>()) {}

absl::StatusOr<std::unique_ptr<Compressor>> Compressor::Create(Compression compression, int level) {
  constexpr int kMemoryLevel = 9;
  HR_REQUIRE(level >= -1 && level <= 9, "the compression level is ", level, ", but must be from 0 to 9");
  std::unique_ptr<Compressor> compressor(new Compressor);
  if (deflateInit2(compressor->zlib_.get(), level, Z_DEFLATED, WindowBits(compression), kMemoryLevel,
                   Z_DEFAULT_STRATEGY) != Z_OK) {
    return absl::ResourceExhaustedError("there is no memory to compress in");
  }
  return compressor;
}

Compressor::~Compressor() { deflateEnd(zlib_.get()); }

std::string Compressor::Add(std::string_view bytes, Then then) {
  const int ending = then == Then::kGoOn ? Z_NO_FLUSH : then == Then::kFlush ? Z_SYNC_FLUSH : Z_FINISH;
  std::string ready;
  do {
    Pump(*zlib_, bytes, ready, [&](bool last) { return deflate(zlib_.get(), last ? ending : Z_NO_FLUSH); });
  } while (!bytes.empty() || zlib_->avail_out == 0);
  return ready;
}

}  // namespace hr
