// Files that are read or written from start to end, and may be compressed. One thread at a time may use an object.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "core/io/disk.h"

struct z_stream_s;

namespace hr {

enum class Compression : uint8_t { kNone, kZlib, kGzip };
// TensorFlow's names: "", "ZLIB" and "GZIP".
absl::StatusOr<Compression> CompressionNamed(std::string_view name);

// Offsets count the bytes after decompression. It goes on after the end if the file has grown.
class ByteReader {
 public:
  static absl::StatusOr<std::unique_ptr<ByteReader>> Open(const std::string& path, Compression compression);
  ByteReader(const ByteReader&) = delete;
  ~ByteReader();

  const std::string& path() const { return path_; }
  int64_t offset() const { return offset_; }

  // At least `count` of the bytes that come next, or all that are left. They are valid until the next Peek. Damaged
  // compression gives kDataLoss, once the bytes before it are used up.
  absl::StatusOr<std::string_view> Peek(uint64_t count);
  // Passes some of those that Peek gave.
  void Skip(size_t count);
  // Has the bytes that come next read again, unless they are compressed. A writer may have replaced them.
  void Forget();

 private:
  ByteReader(std::string path, OpenFile file, Compression compression);

  // These append to a buffer, and return false at the end.
  absl::StatusOr<bool> Read(std::string& buffer);
  absl::StatusOr<bool> Expand();

  std::string path_;
  OpenFile file_;
  int64_t read_ = 0;  // of the file
  int64_t offset_ = 0;
  std::string buffer_;
  size_t used_ = 0;

  std::unique_ptr<z_stream_s> zlib_;  // null without compression
  std::string packed_;
  bool within_stream_ = false;  // a file may hold several
};

class Compressor {
 public:
  enum class Then : uint8_t { kGoOn, kFlush, kFinish };

  // `level` is from 0 to 9, or -1 for zlib's choice.
  static absl::StatusOr<std::unique_ptr<Compressor>> Create(Compression compression, int level);
  Compressor(const Compressor&) = delete;
  ~Compressor();

  // Returns what is ready to be written.
  std::string Add(std::string_view bytes, Then then);

 private:
  Compressor();

  std::unique_ptr<z_stream_s> zlib_;
};

}  // namespace hr
