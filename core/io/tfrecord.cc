#include "core/io/tfrecord.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "absl/crc/crc32c.h"
#include "core/io/coding.h"
#include "core/machine.h"

namespace hr {
namespace {

constexpr int kChecksumBytes = sizeof(uint32_t), kHeaderBytes = sizeof(uint64_t) + kChecksumBytes;

// Appends the checksum of the bytes from `begin` on.
void Seal(std::string& frame, size_t begin) {
  PutFixed(Masked(absl::ComputeCrc32c(std::string_view(frame).substr(begin))), frame);
}

// Whether `bytes` ends in the checksum of all before it.
bool Verifies(std::string_view bytes) {
  const size_t size = bytes.size() - kChecksumBytes;
  return FixedAt<uint32_t>(bytes, size) == Masked(absl::ComputeCrc32c(bytes.substr(0, size)));
}

}  // namespace

absl::StatusOr<std::unique_ptr<RecordWriter>> RecordWriter::Create(const std::string& path) {
  HR_RETURN_IF_ERROR(CheckPath(path));
  OpenFile file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0666));
  if (!file) return FileError("create", path);
  return std::unique_ptr<RecordWriter>(new RecordWriter(path, std::move(file)));
}

absl::Status RecordWriter::Write(std::string_view record) {
  std::string frame;
  PutFixed<uint64_t>(record.size(), frame);
  Seal(frame, 0);
  frame += record;
  Seal(frame, kHeaderBytes);
  for (std::string_view rest = frame; !rest.empty();) {
    const ssize_t count = write(file_.get(), rest.data(), rest.size());
    if (count < 0 && errno != EINTR) {
      const absl::Status error = FileError("write", path_);
      return ftruncate(file_.get(), size_) == 0 ? error : Annotate(error, "The file now ends in part of a record");
    }
    rest.remove_prefix(std::max<ssize_t>(count, 0));
  }
  size_ = lseek(file_.get(), 0, SEEK_CUR);  // a forked process may have appended too
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<RecordReader>> RecordReader::Open(const std::string& path) {
  HR_RETURN_IF_ERROR(CheckPath(path));
  OpenFile file = OpenFile::ForReading(path);
  if (!file) return FileError("read", path);
  return std::unique_ptr<RecordReader>(new RecordReader(path, std::move(file)));
}

absl::StatusOr<std::optional<std::string>> RecordReader::Next() {
  const auto lost = [&](std::string_view how) {
    return absl::DataLossError(absl::StrCat("The record at offset ", offset_, " of '", path_, "' is ", how));
  };
  HR_ASSIGN_OR_RETURN(const std::string header, ReadAt(offset_, kHeaderBytes));
  if (header.empty()) return std::nullopt;
  if (header.size() < kHeaderBytes) return lost("cut short");
  if (!Verifies(header)) return lost("damaged: its length does not match its checksum");

  const auto length = FixedAt<uint64_t>(header, 0);
  if (length > UsableMemory() / 2) return lost(absl::StrCat("too large to read: it claims ", length, " bytes"));
  HR_ASSIGN_OR_RETURN(std::string record, ReadAt(offset_ + kHeaderBytes, length + kChecksumBytes));
  if (record.size() < length + kChecksumBytes) return lost("cut short");
  if (!Verifies(record)) return lost("damaged: its bytes do not match their checksum");
  offset_ += kHeaderBytes + std::ssize(record);
  record.resize(length);
  return record;
}

absl::StatusOr<std::string> RecordReader::ReadAt(int64_t offset, uint64_t count) const {
  constexpr uint64_t kFirstRead = 1 << 20;  // a length is believed only as far as the file bears it out
  std::string bytes;
  while (bytes.size() < count) {
    const size_t size = bytes.size();
    bytes.resize(std::min<uint64_t>(count, std::max<uint64_t>(kFirstRead, 2 * size)));
    const ssize_t got =
        pread(file_.get(), bytes.data() + size, bytes.size() - size, offset + static_cast<int64_t>(size));
    if (got < 0 && errno != EINTR) return FileError("read", path_);
    bytes.resize(size + std::max<ssize_t>(got, 0));
    if (got == 0) break;
  }
  return bytes;
}

}  // namespace hr
