// Parts of a file, for readers that must not hold all of it.
#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "core/io/disk.h"

namespace hr {

// Thread-safe. Errors name the path.
class FileBytes {
 public:
  // What is not a regular file has no bytes, and is never waited for.
  static absl::StatusOr<FileBytes> Open(const std::string& path);
  // The same, but that a pipe is read to its end, and kept in memory.
  static absl::StatusOr<FileBytes> OpenOrDrain(const std::string& path);

  const std::string& path() const { return path_; }
  int64_t size() const { return size_; }  // when it was opened

  // Gives kDataLoss if the file ends too soon.
  absl::Status Read(int64_t offset, int64_t count, void* to) const;
  // At most `count` bytes, for a look at what kind of file it is. Empty after an error.
  std::string Peek(int64_t offset, int64_t count) const;

 private:
  FileBytes(std::string path, OpenFile file, int64_t size, std::string drained = "")
      : path_(std::move(path)), file_(std::move(file)), size_(size), drained_(std::move(drained)) {}

  std::string path_;
  OpenFile file_;  // none if it was drained
  int64_t size_;
  std::string drained_;
};

}  // namespace hr
