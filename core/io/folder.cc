#include "core/io/folder.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <filesystem>

#include "absl/cleanup/cleanup.h"
#include "core/io/disk.h"

namespace hr {
namespace {

namespace fs = std::filesystem;

// Leaves the old folder at `draft`.
absl::Status Swap(Disk& disk, const std::string& draft, const std::string& path) {
  constexpr int kExchange = 2;  // RENAME_EXCHANGE, which older C libraries lack
  if (syscall(SYS_renameat2, AT_FDCWD, draft.c_str(), AT_FDCWD, path.c_str(), kExchange) == 0) return absl::OkStatus();
  // Where the file system cannot swap, there is a moment without either folder.
  const std::string aside = draft + "-old";
  if (disk.Rename(path, aside) != 0) return FileError("replace", path);
  if (disk.Rename(draft, path) != 0) {
    absl::Status error = FileError("replace", path);
    disk.Rename(aside, path);
    return error;
  }
  disk.Rename(aside, draft);
  return absl::OkStatus();
}

}  // namespace

absl::Status ReplaceFolder(const std::string& path, absl::FunctionRef<absl::Status(const std::string&)> fill) {
  static std::atomic<int> serial = 0;
  HR_RETURN_IF_ERROR(CheckPath(path));
  std::error_code error;
  const std::string real = (fs::weakly_canonical(fs::absolute(path, error), error) / "").parent_path();
  HR_REQUIRE(!error, "Cannot write '", path, "': ", error.message());

  Disk& disk = Disk::Real();
  HR_RETURN_IF_ERROR(MakeFolders(disk, FolderOf(real)));
  std::string draft;
  for (bool made = false; !made;) {
    draft = absl::StrCat(real, ".tmp-", getpid(), "-", serial++);
    made = disk.MakeFolder(draft) == 0;
    if (!made && errno != EEXIST) return FileError("write", path);
  }
  const absl::Cleanup tidy = [&] { fs::remove_all(draft, error); };
  HR_RETURN_IF_ERROR(fill(draft));
  if (disk.Rename(draft, real) != 0) {
    if (errno != ENOTEMPTY && errno != EEXIST) return FileError("write", path);
    HR_RETURN_IF_ERROR(Swap(disk, draft, real));
  }
  return SyncFolder(disk, FolderOf(real));
}

}  // namespace hr
