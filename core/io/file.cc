#include "core/io/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>

#include "core/io/disk.h"
#include "core/machine.h"

namespace hr {

absl::StatusOr<std::string> ReadFile(const std::string& path) {
  HR_RETURN_IF_ERROR(CheckPath(path));
  const OpenFile file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return FileError("read", path);
  struct stat about = {};
  if (fstat(file.get(), &about) != 0) return FileError("read", path);

  std::string content;
  size_t size = 0;
  for (;;) {
    if (size == content.size()) {
      const size_t room = std::max<size_t>({2 * size, static_cast<size_t>(about.st_size) + 1, 4096});
      if (room > UsableMemory() / 2) return absl::ResourceExhaustedError("'" + path + "' is too large to read");
      content.resize(room);
    }
    const ssize_t count = read(file.get(), content.data() + size, content.size() - size);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) return FileError("read", path);
    size += std::max<ssize_t>(count, 0);
  }
  content.resize(size);
  return content;
}

absl::Status WriteFile(const std::string& path, absl::FunctionRef<absl::Status(ByteSink)> produce) {
  static std::atomic<int> serial = 0;
  HR_RETURN_IF_ERROR(CheckPath(path));
  struct stat about = {};
  const bool exists = lstat(path.c_str(), &about) == 0;
  const bool in_place = exists && !S_ISREG(about.st_mode);  // a link, a pipe or a device must stay one
  const std::string draft = in_place ? path : absl::StrCat(path, ".tmp-", getpid(), "-", serial++);
  const int file =
      open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, exists && !in_place ? about.st_mode & 0777 : 0666);
  if (file < 0) return FileError("write", path);

  absl::Status status = produce([&](std::string_view bytes) {
    while (!bytes.empty()) {
      const ssize_t count = write(file, bytes.data(), bytes.size());
      if (count < 0 && errno != EINTR) return FileError("write", path);
      bytes.remove_prefix(std::max<ssize_t>(count, 0));
    }
    return absl::OkStatus();
  });
  if (close(file) != 0) status.Update(FileError("write", path));
  if (in_place) return status;
  if (status.ok() && std::rename(draft.c_str(), path.c_str()) != 0) status = FileError("write", path);
  if (!status.ok()) unlink(draft.c_str());
  return status;
}

absl::Status WriteFile(const std::string& path, std::string_view content) {
  return WriteFile(path, [&](ByteSink sink) { return sink(content); });
}

}  // namespace hr
