#include "serving/version_files.h"

#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <optional>

#include "absl/hash/hash.h"
#include "absl/strings/numbers.h"

namespace hr::serving {
namespace {

namespace fs = std::filesystem;

std::optional<int64_t> NumberOf(const fs::path& path) {
  int64_t number = 0;
  const fs::path name = (path.has_filename() ? path : path.parent_path()).filename();
  return absl::SimpleAtoi(name.native(), &number) && number >= 0 ? std::optional(number) : std::nullopt;
}

// A folder's own times are left out: its files tell of every change, and some file systems make those times up.
void AddFile(const fs::path& path, Stamp& stamp) {
  struct stat file = {};
  const bool is_file = stat(path.c_str(), &file) == 0 && S_ISREG(file.st_mode);
  stamp.digest += absl::HashOf(path.native());
  if (!is_file) return;
  const absl::Time changed = absl::TimeFromTimespec(file.st_ctim);
  stamp.digest += absl::HashOf(path.native(), file.st_size, changed, absl::TimeFromTimespec(file.st_mtim));
  stamp.changed = std::max(stamp.changed, changed);
}

}  // namespace

absl::StatusOr<VersionPaths> ListVersions(const std::string& base_path) {
  VersionPaths versions;
  std::error_code error, ignored;
  for (fs::directory_iterator entry(base_path, error), end; !error && entry != end; entry.increment(error)) {
    const std::optional<int64_t> number = NumberOf(entry->path());
    if (number && entry->is_directory(ignored)) versions[*number] = std::max(versions[*number], entry->path().native());
  }
  if (error) return absl::ErrnoToStatus(error.value(), absl::StrCat("Cannot list '", base_path, "'"));
  return versions;
}

VersionPaths OnlyVersion(const std::string& path) { return {{NumberOf(path).value_or(1), path}}; }

Stamp StampOf(const std::string& path) {
  Stamp stamp;
  AddFile(path, stamp);
  std::error_code error;
  for (fs::recursive_directory_iterator entry(path, fs::directory_options::skip_permission_denied, error), end;
       !error && entry != end; entry.increment(error)) {
    AddFile(entry->path(), stamp);
  }
  return stamp;
}

}  // namespace hr::serving
