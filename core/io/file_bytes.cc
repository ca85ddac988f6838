#include "core/io/file_bytes.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "core/io/file.h"

namespace hr {

absl::StatusOr<FileBytes> FileBytes::Open(const std::string& path) {
  HR_RETURN_IF_ERROR(CheckPath(path));
  OpenFile file = OpenFile::ForReading(path);
  struct stat about = {};
  if (!file || fstat(file.get(), &about) != 0) return FileError("read", path);
  return FileBytes(path, std::move(file), S_ISREG(about.st_mode) ? about.st_size : 0);
}

absl::StatusOr<FileBytes> FileBytes::OpenOrDrain(const std::string& path) {
  HR_RETURN_IF_ERROR(CheckPath(path));
  if (struct stat about = {}; stat(path.c_str(), &about) != 0 || S_ISREG(about.st_mode)) return Open(path);
  HR_ASSIGN_OR_RETURN(std::string content, ReadFile(path));
  const int64_t size = std::ssize(content);
  return FileBytes(path, OpenFile(), size, std::move(content));
}

absl::Status FileBytes::Read(int64_t offset, int64_t count, void* to) const {
  const auto cut_short = [&] { return absl::DataLossError("'" + path_ + "' is cut short"); };
  if (offset < 0 || count > size_ - offset) return cut_short();
  if (!file_) drained_.copy(static_cast<char*>(to), count, offset);
  for (int64_t done = 0; file_ && done < count;) {
    const ssize_t got = pread(file_.get(), static_cast<char*>(to) + done, count - done, offset + done);
    if (got == 0) return cut_short();
    if (got < 0 && errno != EINTR) return FileError("read", path_);
    done += std::max<ssize_t>(got, 0);
  }
  return absl::OkStatus();
}

std::string FileBytes::Peek(int64_t offset, int64_t count) const {
  if (offset < 0 || offset > size_) return "";
  std::string bytes(std::min(count, size_ - offset), '\0');
  return Read(offset, std::ssize(bytes), bytes.data()).ok() ? bytes : "";
}

}  // namespace hr
