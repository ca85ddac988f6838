// TFRecord files, which hold byte strings one after another. Each is framed, in little-endian order, as
//
//   uint64 length | uint32 checksum of the length | the bytes | uint32 checksum of the bytes
//
// A checksum is a CRC32C, masked. The file may be compressed as a whole. Errors name the path. One thread at a time may
// use a reader or a writer.
#pragma once

#include <unistd.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "core/io/byte_stream.h"

namespace hr {

// Without compression nothing is buffered, so what was written outlives the process, and a failure leaves no part of a
// record behind.
class RecordWriter {
 public:
  // Fails with kAlreadyExists rather than replace a file.
  static absl::StatusOr<std::unique_ptr<RecordWriter>> Create(const std::string& path);
  // Empties the file if there is one. See Compressor for `level`.
  static absl::StatusOr<std::unique_ptr<RecordWriter>> Replace(const std::string& path, Compression compression,
                                                               int level);
  // Finishes, but not in a forked process.
  ~RecordWriter();

  absl::Status Write(std::string_view record);
  // Makes all the records so far readable.
  absl::Status Flush();
  // Ends the compression. Nothing may be written afterwards.
  absl::Status Finish();

 private:
  RecordWriter(std::string path, OpenFile file) : path_(std::move(path)), file_(std::move(file)) {}

  static absl::StatusOr<std::unique_ptr<RecordWriter>> Open(const std::string& path, int flags);
  absl::Status Append(std::string_view bytes);
  absl::Status Compress(std::string_view bytes, Compressor::Then then);

  std::string path_;
  OpenFile file_;
  int64_t size_ = 0;
  std::unique_ptr<Compressor> compressor_;
  absl::Status loss_;  // of compressed bytes, without which no later ones can be read
  pid_t process_ = getpid();
};

class RecordReader {
 public:
  static absl::StatusOr<std::unique_ptr<RecordReader>> Open(const std::string& path,
                                                            Compression compression = Compression::kNone);

  // Nothing at the end of the file. A damaged or cut record gives kDataLoss with its offset, as if there were no
  // compression. In either case the reader stays where it is, so it can follow a file that is still being written.
  absl::StatusOr<std::optional<std::string>> Next();

 private:
  explicit RecordReader(std::unique_ptr<ByteReader> bytes) : bytes_(std::move(bytes)) {}

  absl::StatusOr<std::string_view> Peek(uint64_t count);
  absl::Status Lost(std::string_view how);

  std::unique_ptr<ByteReader> bytes_;
};

}  // namespace hr
