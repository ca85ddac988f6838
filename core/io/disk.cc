// The draft of PATH is the file PATH.headrace-draft, on which its writer holds an flock. The system drops the lock
// when the writer dies, which tells an abandoned draft from a live one. Only the holder of the lock moves or removes
// it.
#include "core/io/disk.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>

namespace hr {
namespace {

constexpr std::string_view kDraftSuffix = ".headrace-draft";
constexpr size_t kBufferSize = 1 << 20;

bool Lock(const OpenFile& file, int how) {
  while (flock(file.get(), how) != 0) {
    if (errno != EINTR) return false;
  }
  return true;
}

bool IsAt(const OpenFile& file, const std::string& path) {
  struct stat held = {};
  struct stat named = {};
  return fstat(file.get(), &held) == 0 && lstat(path.c_str(), &named) == 0 && held.st_dev == named.st_dev &&
         held.st_ino == named.st_ino;
}

// NFS locks only files that are open for writing.
OpenFile OpenToLock(const std::string& path) {
  return OpenFile(open(path.c_str(), O_WRONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
}

}  // namespace

Disk& Disk::Real() {
  static Disk& disk = *new Disk();
  return disk;
}

int Disk::Create(const std::string& path) { return open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666); }
ssize_t Disk::Write(int file, std::string_view bytes) { return write(file, bytes.data(), bytes.size()); }
int Disk::Sync(int file) { return fsync(file); }
int Disk::Rename(const std::string& from, const std::string& to) { return std::rename(from.c_str(), to.c_str()); }
int Disk::Link(const std::string& from, const std::string& to) { return link(from.c_str(), to.c_str()); }
int Disk::Remove(const std::string& path) { return unlink(path.c_str()); }
int Disk::MakeFolder(const std::string& path) { return mkdir(path.c_str(), 0777); }

OpenFile OpenFile::ForReading(const std::string& path) {
  return OpenFile(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));  // a pipe must not make us wait
}

OpenFile::~OpenFile() {
  if (file_ >= 0) close(file_);
}

Draft::Draft(Disk& disk, std::string path, OpenFile file)
    : disk_(disk), path_(std::move(path)), location_(absl::StrCat(path_, kDraftSuffix)), file_(std::move(file)) {}

absl::StatusOr<std::unique_ptr<Draft>> Draft::Start(Disk& disk, const std::string& path) {
  HR_RETURN_IF_ERROR(CheckPath(path));
  const std::string location = absl::StrCat(path, kDraftSuffix);
  for (;;) {
    if (OpenFile file(disk.Create(location)); file) {
      // On a file system without locks, writers have to keep out of each other's way themselves.
      if (!Lock(file, LOCK_EX) || IsAt(file, location))
        return std::unique_ptr<Draft>(new Draft(disk, path, std::move(file)));
      continue;  // it was taken for abandoned before we had locked it
    }
    if (errno != EEXIST) return FileError("write", path);
    // An abandoned draft is never reused, since it may be a link to a file that is in use.
    const OpenFile other = OpenToLock(location);
    if (other ? Lock(other, LOCK_EX) && !IsAt(other, location) : errno == ENOENT) continue;
    if (disk.Remove(location) != 0 && errno != ENOENT) return FileError("remove", location);
  }
}

Draft::~Draft() {
  if (IsAt(file_, location_)) disk_.Remove(location_);
  Lock(file_, LOCK_UN);  // closing would not do if a child was forked meanwhile
}

absl::Status Draft::Append(std::string_view bytes) {
  if (buffer_.size() + bytes.size() <= kBufferSize) {
    buffer_ += bytes;
    return absl::OkStatus();
  }
  HR_RETURN_IF_ERROR(WriteOut(std::exchange(buffer_, {})));
  return WriteOut(bytes);
}

absl::Status Draft::WriteOut(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = disk_.Write(file_.get(), bytes);
    if (count < 0 && errno != EINTR) return FileError("write", path_);
    bytes.remove_prefix(std::max<ssize_t>(count, 0));
  }
  return absl::OkStatus();
}

absl::Status Draft::Sync() {
  HR_RETURN_IF_ERROR(WriteOut(std::exchange(buffer_, {})));
  return disk_.Sync(file_.get()) == 0 ? absl::OkStatus() : FileError("write", path_);
}

absl::Status Draft::Commit() {
  HR_RETURN_IF_ERROR(Sync());
  return MoveFile(disk_, location_, path_);
}

void RemoveAbandonedDrafts(Disk& disk, const std::string& folder, absl::FunctionRef<void(const std::string&)> before) {
  for (const std::string& name : NamesIn(folder)) {
    if (!name.ends_with(kDraftSuffix)) continue;
    const std::string location = absl::StrCat(folder, "/", name);
    const OpenFile file = OpenToLock(location);
    if (!file || !Lock(file, LOCK_EX | LOCK_NB) || !IsAt(file, location)) continue;
    before(location.substr(0, location.size() - kDraftSuffix.size()));
    disk.Remove(location);
  }
}

absl::Status ReplaceFile(Disk& disk, const std::string& path, std::string_view content) {
  HR_ASSIGN_OR_RETURN(const auto draft, Draft::Start(disk, path));
  HR_RETURN_IF_ERROR(draft->Append(content));
  return draft->Commit();
}

absl::Status MoveFile(Disk& disk, const std::string& from, const std::string& to) {
  return disk.Rename(from, to) == 0 ? SyncFolder(disk, FolderOf(to)) : FileError("write", to);
}

absl::Status CopyFile(Disk& disk, const std::string& from, const std::string& to) {
  const OpenFile source = OpenFile::ForReading(from);
  if (!source) return FileError("read", from);
  HR_ASSIGN_OR_RETURN(const auto copy, Draft::Start(disk, to));
  std::string chunk(kBufferSize, '\0');
  for (;;) {
    const ssize_t count = read(source.get(), chunk.data(), chunk.size());
    if (count == 0) return copy->Commit();
    if (count < 0 && errno != EINTR) return FileError("read", from);
    HR_RETURN_IF_ERROR(copy->Append(std::string_view(chunk).substr(0, std::max<ssize_t>(count, 0))));
  }
}

absl::Status LinkOrCopy(Disk& disk, const std::string& from, const std::string& to) {
  disk.Remove(to);
  // File systems differ in how they refuse a link. If the trouble is another, the copy meets it too.
  return disk.Link(from, to) == 0 ? SyncFolder(disk, FolderOf(to)) : CopyFile(disk, from, to);
}

absl::Status MakeFolders(Disk& disk, const std::string& folder) {
  HR_RETURN_IF_ERROR(CheckPath(folder));
  if (access(folder.c_str(), F_OK) == 0) return absl::OkStatus();
  const std::string parent = FolderOf(folder);
  if (errno != ENOENT || parent == folder) return FileError("make the folder", folder);
  HR_RETURN_IF_ERROR(MakeFolders(disk, parent));
  if (disk.MakeFolder(folder) != 0 && errno != EEXIST) return FileError("make the folder", folder);
  return SyncFolder(disk, parent);
}

absl::Status SyncFolder(Disk& disk, const std::string& folder) {
  const OpenFile file = OpenFile::ForReading(folder);
  if (file && disk.Sync(file.get()) == 0) return absl::OkStatus();
  // A folder may be writable and not readable, and some file systems cannot sync one. Nothing more can be done there.
  return errno == EACCES || errno == EINVAL || errno == ENOTSUP ? absl::OkStatus() : FileError("sync", folder);
}

std::string FolderOf(const std::string& path) {
  const size_t slash = path.rfind('/');
  return slash == std::string::npos ? "." : path.substr(0, std::max<size_t>(slash, 1));
}

std::vector<std::string> NamesIn(const std::string& folder) {
  std::vector<std::string> names;
  DIR* listing = opendir(folder.c_str());
  if (listing == nullptr) return names;
  while (const dirent* entry = readdir(listing)) names.emplace_back(entry->d_name);
  closedir(listing);
  return names;
}

absl::Status FileError(std::string_view verb, const std::string& path) {
  const int error = errno;
  const absl::Status status = absl::ErrnoToStatus(error, absl::StrCat("Cannot ", verb, " '", path, "'"));
  // Abseil says kOutOfRange, which training loops take for the end of their input.
  return error == EFBIG ? absl::ResourceExhaustedError(status.message()) : status;
}

absl::Status CheckPath(const std::string& path) {
  HR_REQUIRE(path.find('\0') == std::string::npos, "The path that starts with '", path.substr(0, path.find('\0')),
             "' holds a NUL character");
  return absl::OkStatus();
}

}  // namespace hr
