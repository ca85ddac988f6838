#include "core/io/tfrecord.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "core/io/coding.h"
#include "core/machine.h"

namespace hr {
namespace {

constexpr int kChecksumBytes = sizeof(uint32_t), kHeaderBytes = sizeof(uint64_t) + kChecksumBytes;

uint32_t Checksum(std::string_view bytes) { return Masked(Crc(bytes)); }

// Appends the checksum of the bytes from `begin` on.
void Seal(std::string& frame, size_t begin) { PutFixed(Checksum(std::string_view(frame).substr(begin)), frame); }

// Whether `bytes` ends in the checksum of all before it.
bool Verifies(std::string_view bytes) {
  const size_t size = bytes.size() - kChecksumBytes;
  return FixedAt<uint32_t>(bytes, size) == Checksum(bytes.substr(0, size));
}

}  // namespace

absl::StatusOr<std::unique_ptr<RecordWriter>> RecordWriter::Open(const std::string& path, int flags) {
  HR_RETURN_IF_ERROR(CheckPath(path));
  OpenFile file(open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | flags, 0666));
  if (!file) return FileError("create", path);
  return std::unique_ptr<RecordWriter>(new RecordWriter(path, std::move(file)));
}

absl::StatusOr<std::unique_ptr<RecordWriter>> RecordWriter::Create(const std::string& path) {
  return Open(path, O_EXCL);
}

absl::StatusOr<std::unique_ptr<RecordWriter>> RecordWriter::Replace(const std::string& path, Compression compression,
                                                                    int level) {
  std::unique_ptr<Compressor> compressor;
  if (compression != Compression::kNone) {
    HR_ASSIGN_OR_RETURN(compressor, Compressor::Create(compression, level));
  }
  HR_ASSIGN_OR_RETURN(std::unique_ptr<RecordWriter> writer, Open(path, O_TRUNC));
  writer->compressor_ = std::move(compressor);
  return writer;
}

RecordWriter::~RecordWriter() {
  if (process_ == getpid()) Finish().IgnoreError();
}

absl::Status RecordWriter::Write(std::string_view record) {
  std::string frame;
  PutFixed<uint64_t>(record.size(), frame);
  Seal(frame, 0);
  frame += record;
  Seal(frame, kHeaderBytes);
  return compressor_ != nullptr ? Compress(frame, Compressor::Then::kGoOn) : Append(frame);
}

absl::Status RecordWriter::Flush() { return Compress("", Compressor::Then::kFlush); }

absl::Status RecordWriter::Finish() { return Compress("", Compressor::Then::kFinish); }

absl::Status RecordWriter::Compress(std::string_view bytes, Compressor::Then then) {
  if (compressor_ != nullptr && loss_.ok()) loss_ = Append(compressor_->Add(bytes, then));
  return loss_;
}

absl::Status RecordWriter::Append(std::string_view bytes) {
  if (bytes.empty()) return absl::OkStatus();
  while (!bytes.empty()) {
    const ssize_t count = write(file_.get(), bytes.data(), bytes.size());
    if (count < 0 && errno != EINTR) {
      const absl::Status error = FileError("write", path_);
      return ftruncate(file_.get(), size_) == 0 ? error : Annotate(error, "The file now ends in part of a record");
    }
    bytes.remove_prefix(std::max<ssize_t>(count, 0));
  }
  size_ = lseek(file_.get(), 0, SEEK_CUR);  // a forked process may have appended too
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<RecordReader>> RecordReader::Open(const std::string& path, Compression compression) {
  HR_ASSIGN_OR_RETURN(std::unique_ptr<ByteReader> bytes, ByteReader::Open(path, compression));
  return std::unique_ptr<RecordReader>(new RecordReader(std::move(bytes)));
}

absl::StatusOr<std::optional<std::string>> RecordReader::Next() {
  HR_ASSIGN_OR_RETURN(std::string_view frame, Peek(kHeaderBytes));
  if (frame.empty()) return std::nullopt;
  if (frame.size() < kHeaderBytes) return Lost("cut short");
  if (!Verifies(frame.substr(0, kHeaderBytes))) {
    const bool is_gzip = bytes_->offset() == 0 && frame.starts_with("\x1f\x8b");
    return Lost(is_gzip ? "not one: the file needs the compression type GZIP"
                        : "damaged: its length does not match its checksum");
  }

  const auto length = FixedAt<uint64_t>(frame, 0);
  if (length > UsableMemory() / 4) return Lost(absl::StrCat("too large to read: it claims ", length, " bytes"));
  const size_t size = kHeaderBytes + length + kChecksumBytes;
  HR_ASSIGN_OR_RETURN(frame, Peek(size));
  if (frame.size() < size) return Lost("cut short");
  if (!Verifies(frame.substr(kHeaderBytes, length + kChecksumBytes)))
    return Lost("damaged: its bytes do not match their checksum");
  bytes_->Skip(size);
  return std::string(frame.substr(kHeaderBytes, length));
}

absl::StatusOr<std::string_view> RecordReader::Peek(uint64_t count) {
  absl::StatusOr<std::string_view> bytes = bytes_->Peek(count);
  return absl::IsDataLoss(bytes.status()) ? Lost(absl::StrCat("damaged: ", bytes.status().message())) : bytes;
}

absl::Status RecordReader::Lost(std::string_view how) {
  bytes_->Forget();
  return absl::DataLossError(
      absl::StrCat("The record at offset ", bytes_->offset(), " of '", bytes_->path(), "' is ", how));
}

}  // namespace hr
