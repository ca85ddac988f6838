// Changing files so that neither a crash, a power cut nor a full disk leaves a part of one in view.
#pragma once

#include <sys/types.h>

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/status.h"

namespace hr {

// The system calls that change a disk, with their usual results and errno. Tests override them to inject faults.
class Disk {
 public:
  static Disk& Real();
  virtual ~Disk() = default;

  virtual int Create(const std::string& path);  // for writing; it must not exist
  virtual ssize_t Write(int file, std::string_view bytes);
  virtual int Sync(int file);
  virtual int Rename(const std::string& from, const std::string& to);
  virtual int Link(const std::string& from, const std::string& to);
  virtual int Remove(const std::string& path);
  virtual int MakeFolder(const std::string& path);
};

// Owns a file descriptor, which is negative if there is none.
class OpenFile {
 public:
  explicit OpenFile(int file = -1) : file_(file) {}
  static OpenFile ForReading(const std::string& path);
  OpenFile(OpenFile&& other) noexcept : file_(std::exchange(other.file_, -1)) {}
  OpenFile& operator=(OpenFile&&) = delete;
  ~OpenFile();

  explicit operator bool() const { return file_ >= 0; }
  int get() const { return file_; }

 private:
  int file_;
};

// The next version of a file, which is written beside it under another name. There is one draft of a path at a time:
// whoever starts a second, in any thread or process, waits. A draft that is not committed is removed.
class Draft {
 public:
  static absl::StatusOr<std::unique_ptr<Draft>> Start(Disk& disk, const std::string& path);
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft();

  // Where it is until it is committed.
  const std::string& location() const { return location_; }

  absl::Status Append(std::string_view bytes);
  absl::Status Sync();
  // Syncs it, and puts it in the place of the file.
  absl::Status Commit();

 private:
  Draft(Disk& disk, std::string path, OpenFile file);

  absl::Status WriteOut(std::string_view bytes);

  Disk& disk_;
  std::string path_;
  std::string location_;
  OpenFile file_;
  std::string buffer_;
};

// Removes the drafts in a folder whose writers have died. `before` is told the path that each was meant for.
void RemoveAbandonedDrafts(Disk& disk, const std::string& folder, absl::FunctionRef<void(const std::string&)> before);

// Once these have returned OK, their effect survives a power cut.
absl::Status ReplaceFile(Disk& disk, const std::string& path, std::string_view content);
absl::Status MoveFile(Disk& disk, const std::string& from, const std::string& to);
absl::Status CopyFile(Disk& disk, const std::string& from, const std::string& to);
// A hard link, or a copy where the file system has no links. Whatever was at `to` is lost even if this fails.
absl::Status LinkOrCopy(Disk& disk, const std::string& from, const std::string& to);
// Makes the missing parents too.
absl::Status MakeFolders(Disk& disk, const std::string& folder);
absl::Status SyncFolder(Disk& disk, const std::string& folder);

// "." if the path names none.
std::string FolderOf(const std::string& path);
// Empty if the folder cannot be read.
std::vector<std::string> NamesIn(const std::string& folder);

// errno as "Cannot `verb` '`path`': ...".
absl::Status FileError(std::string_view verb, const std::string& path);
// The system would cut a path short at a NUL, and so reach another file.
absl::Status CheckPath(const std::string& path);

}  // namespace hr
