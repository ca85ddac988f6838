#include "core/io/tfrecord.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>

#include "absl/crc/crc32c.h"
#include "core/machine.h"

namespace hr {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr int kLengthBytes = 8, kChecksumBytes = 4, kHeaderBytes = kLengthBytes + kChecksumBytes;

template <class T>
std::string BytesOf(T number) {
  return {reinterpret_cast<const char*>(&number), sizeof(number)};
}

std::string Checksum(std::string_view bytes) {
  return BytesOf<uint32_t>(std::rotr(static_cast<uint32_t>(absl::ComputeCrc32c(bytes)), 15) + 0xA282EAD8U);
}

// Whether `bytes` ends in the checksum of all before it.
bool Verifies(std::string_view bytes) {
  return bytes.ends_with(Checksum(bytes.substr(0, bytes.size() - kChecksumBytes)));
}

absl::Status Failed(int error, std::string_view verb, const std::string& path) {
  return absl::ErrnoToStatus(error, absl::StrCat("Cannot ", verb, " '", path, "'"));
}

}  // namespace

absl::StatusOr<std::unique_ptr<RecordWriter>> RecordWriter::Create(const std::string& path) {
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0666);
  if (file < 0) return Failed(errno, "create", path);
  return std::unique_ptr<RecordWriter>(new RecordWriter(path, file));
}

RecordWriter::~RecordWriter() { close(file_); }

absl::Status RecordWriter::Write(std::string_view record) {
  const std::string length = BytesOf<uint64_t>(record.size());
  const std::string frame = absl::StrCat(length, Checksum(length), record, Checksum(record));
  for (std::string_view rest = frame; !rest.empty();) {
    const ssize_t count = write(file_, rest.data(), rest.size());
    if (count < 0 && errno != EINTR) {
      const absl::Status error = Failed(errno, "write", path_);
      return ftruncate(file_, size_) == 0 ? error : Annotate(error, "The file now ends in part of a record");
    }
    rest.remove_prefix(std::max<ssize_t>(count, 0));
  }
  size_ = lseek(file_, 0, SEEK_CUR);  // a forked process may have appended too
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<RecordReader>> RecordReader::Open(const std::string& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return Failed(errno, "read", path);
  return std::unique_ptr<RecordReader>(new RecordReader(path, file));
}

RecordReader::~RecordReader() { close(file_); }

absl::StatusOr<std::optional<std::string>> RecordReader::Next() {
  const auto lost = [&](std::string_view how) {
    return absl::DataLossError(absl::StrCat("The record at offset ", offset_, " of '", path_, "' is ", how));
  };
  HR_ASSIGN_OR_RETURN(const std::string header, ReadAt(offset_, kHeaderBytes));
  if (header.empty()) return std::nullopt;
  if (header.size() < kHeaderBytes) return lost("cut short");
  if (!Verifies(header)) return lost("damaged: its length does not match its checksum");

  uint64_t length = 0;
  std::memcpy(&length, header.data(), kLengthBytes);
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
    const ssize_t got = pread(file_, bytes.data() + size, bytes.size() - size, offset + static_cast<int64_t>(size));
    if (got < 0 && errno != EINTR) return Failed(errno, "read", path_);
    bytes.resize(size + std::max<ssize_t>(got, 0));
    if (got == 0) break;
  }
  return bytes;
}

}  // namespace hr
