// TFRecord files, which hold byte strings one after another. Each is framed, in little-endian order, as
//
//   uint64 length | uint32 checksum of the length | the bytes | uint32 checksum of the bytes
//
// A checksum is a CRC32C, masked. Errors name the path. One thread at a time may use a reader or a writer.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "core/io/disk.h"

namespace hr {

class RecordWriter {
 public:
  // Fails with kAlreadyExists rather than replace a file.
  static absl::StatusOr<std::unique_ptr<RecordWriter>> Create(const std::string& path);

  // Nothing is buffered, so what was written outlives the process. A failure leaves no part of the record behind.
  absl::Status Write(std::string_view record);

 private:
  RecordWriter(std::string path, OpenFile file) : path_(std::move(path)), file_(std::move(file)) {}

  std::string path_;
  OpenFile file_;
  int64_t size_ = 0;
};

class RecordReader {
 public:
  static absl::StatusOr<std::unique_ptr<RecordReader>> Open(const std::string& path);

  // Nothing at the end of the file. A damaged or cut record gives kDataLoss with its offset. In either case the reader
  // stays where it is, so it can follow a file that is still being written.
  absl::StatusOr<std::optional<std::string>> Next();

 private:
  RecordReader(std::string path, OpenFile file) : path_(std::move(path)), file_(std::move(file)) {}

  // Fewer bytes only at the end of the file.
  absl::StatusOr<std::string> ReadAt(int64_t offset, uint64_t count) const;

  std::string path_;
  OpenFile file_;
  int64_t offset_ = 0;
};

}  // namespace hr
