// checkpoint_writer.cc explains the format.
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "core/elements.h"
#include "core/io/checkpoint.h"
#include "core/io/coding.h"
#include "core/io/file.h"
#include "core/io/table.h"
#include "core/near_miss.h"

namespace hr {
namespace {

constexpr int kMostOpenShards = 16;

// -1 if it is not a regular file.
int64_t SizeOfFile(const OpenFile& file) {
  struct stat about = {};
  return fstat(file.get(), &about) == 0 && S_ISREG(about.st_mode) ? about.st_size : -1;
}

absl::Status ReadAt(const OpenFile& file, const std::string& path, int64_t offset, char* to, int64_t size) {
  for (int64_t done = 0; done < size;) {
    const ssize_t count = pread(file.get(), to + done, size - done, offset + done);
    if (count == 0) return absl::DataLossError("'" + path + "' is cut short");
    if (count < 0 && errno != EINTR) return FileError("read", path);
    done += std::max<ssize_t>(count, 0);
  }
  return absl::OkStatus();
}

bool IsTable(const std::string& path) {
  const OpenFile file = OpenFile::ForReading(path);
  std::string tail(sizeof(uint64_t), '\0');
  return ReadAt(file, path, SizeOfFile(file) - std::ssize(tail), tail.data(), std::ssize(tail)).ok() &&
         EndsLikeTable(tail);
}

// Why there is no index for this prefix.
absl::Status Missing(const std::string& prefix) {
  const std::string stem = prefix.substr(0, prefix.rfind('.'));
  const bool names_a_file = access(IndexPath(stem).c_str(), F_OK) == 0;
  if (!names_a_file && (IsTable(prefix) || IsTable(prefix + "-00000-of-00001"))) {
    return absl::UnimplementedError("'" + prefix +
                                    "' is a checkpoint in the V1 format, and only V2 is supported. To convert it, "
                                    "restore it with TensorFlow and save it again.");
  }
  return absl::NotFoundError(absl::StrCat("There is no checkpoint '", prefix, "': '", IndexPath(prefix),
                                          "' does not exist.", DidYouMean(names_a_file ? stem : "")));
}

// Whether the size in bytes suits the shape. If so, the tensor is no larger than a small multiple of it.
bool SizeFits(const CheckpointEntry& entry) {
  const int64_t count = entry.shape.num_elements();
  if (entry.dtype == kString) return count <= entry.size - static_cast<int64_t>(sizeof(uint32_t));
  return entry.size % SizeOf(entry.dtype) == 0 && entry.size / SizeOf(entry.dtype) == count;
}

// Whether the bytes are well formed and have this checksum.
bool DecodeStrings(std::string_view bytes, uint32_t checksum, absl::Span<std::string> strings) {
  std::vector<uint64_t> lengths(strings.size());
  for (uint64_t& length : lengths) {
    if (!TakeVarint(bytes, length)) return false;
  }
  const absl::crc32c_t crc = absl::ComputeCrc32c(LengthsAsChecked(lengths));
  if (bytes.size() < sizeof(uint32_t) || Masked(absl::ExtendCrc32c(crc, bytes)) != checksum) return false;
  bytes.remove_prefix(sizeof(uint32_t));
  for (size_t i = 0; i < strings.size(); ++i) {
    if (lengths[i] > bytes.size()) return false;
    strings[i] = bytes.substr(0, lengths[i]);
    bytes.remove_prefix(lengths[i]);
  }
  return bytes.empty();
}

absl::Status ReadElements(const OpenFile& file, const std::string& path, const CheckpointEntry& entry,
                          const Tensor& tensor) {
  const bool strings = entry.dtype == kString;
  HR_ASSIGN_OR_RETURN(const Tensor stored, strings ? Tensor::Allocate(kUint8, {entry.size}) : tensor);
  HR_RETURN_IF_ERROR(ReadAt(file, path, entry.offset, static_cast<char*>(stored.raw()), entry.size));
  const std::string_view bytes(static_cast<const char*>(stored.raw()), entry.size);
  if (strings ? !DecodeStrings(bytes, entry.checksum, tensor.values<std::string>())
              : Masked(absl::ComputeCrc32c(bytes)) != entry.checksum) {
    return absl::DataLossError("'" + path + "' is damaged: the checksum does not match");
  }
  if (entry.dtype == kBool) NormalizeBools(tensor);
  return absl::OkStatus();
}

}  // namespace

CheckpointReader::CheckpointReader(std::string prefix, CheckpointIndex index)
    : prefix_(std::move(prefix)), index_(std::move(index)) {
  for (int shard = 0; shard < std::min(index_.shards, kMostOpenShards); ++shard) {
    if (OpenFile file = OpenFile::ForReading(DataPath(prefix_, shard, index_.shards)); file)
      shards_.emplace(shard, std::move(file));
  }
}

absl::StatusOr<CheckpointReader> CheckpointReader::Open(const std::string& prefix) {
  HR_RETURN_IF_ERROR(CheckPath(prefix));
  const std::string path = IndexPath(prefix);
  for (absl::StatusOr<std::string> file = ReadFile(path);;) {
    if (!file.ok()) return absl::IsNotFound(file.status()) ? Missing(prefix) : file.status();
    HR_ASSIGN_OR_RETURN(CheckpointIndex index, DecodeIndex(*file, path));
    CheckpointReader reader(prefix, std::move(index));
    // If a writer has been at work meanwhile, the data files that are now open may belong to another index.
    absl::StatusOr<std::string> again = ReadFile(path);
    if (again == file) return reader;
    file = std::move(again);
  }
}

std::vector<std::string_view> CheckpointReader::names() const {
  std::vector<std::string_view> names;
  for (const auto& [key, entry] : index_.entries) {
    if (key[0] != '\0') names.push_back(key);
  }
  return names;
}

absl::StatusOr<const CheckpointEntry*> CheckpointReader::Find(std::string_view name) const {
  if (const auto found = index_.entries.find(name); found != index_.entries.end()) return &found->second;
  return absl::NotFoundError(
      absl::StrCat("Key ", name, " not found in checkpoint '", prefix_, "'.", DidYouMean(NearMiss(name, names()))));
}

absl::StatusOr<const CheckpointEntry*> CheckpointReader::Find(std::string_view name, DType dtype,
                                                              const Shape& shape) const {
  HR_ASSIGN_OR_RETURN(const CheckpointEntry* entry, Find(name));
  HR_REQUIRE(entry->dtype == dtype, "'", name, "' has dtype ", entry->dtype, " in checkpoint '", prefix_, "', but ",
             dtype, " is needed");
  HR_REQUIRE(entry->shape.CouldBe(shape), "'", name, "' has shape ", entry->shape, " in checkpoint '", prefix_,
             "', but ", shape, " is needed");
  return entry;
}

absl::StatusOr<Tensor> CheckpointReader::Read(std::string_view name, const std::optional<TensorSlice>& slice,
                                              Allocator allocate) const {
  HR_ASSIGN_OR_RETURN(const CheckpointEntry* entry, Find(name));
  const TensorSlice wanted = slice.value_or(TensorSlice(entry->shape));
  HR_RETURN_IF_ERROR(Find(name, entry->dtype, wanted.whole).status());
  absl::StatusOr<Tensor> tensor = Assemble(name, *entry, wanted, allocate);
  if (tensor.ok()) return tensor;
  return Annotate(tensor.status(), absl::StrCat("Cannot read tensor '", name, "'"));
}

absl::StatusOr<Tensor> CheckpointReader::Assemble(std::string_view name, const CheckpointEntry& entry,
                                                  const TensorSlice& wanted, Allocator allocate) const {
  if (!(kAllTypes | kQuantized).contains(entry.dtype))
    return absl::UnimplementedError(absl::StrCat("its type, ", entry.dtype, ", is not supported"));
  if (entry.slices.empty() && wanted.shape() == entry.shape) return Load(entry, &allocate);

  const auto damaged = [&](std::string_view what) {
    return absl::DataLossError(absl::StrCat("in '", IndexPath(prefix_), "', ", what));
  };
  const TensorSlice all(entry.shape);
  std::vector<std::pair<const TensorSlice*, const CheckpointEntry*>> parts;
  Dim covered = 0;
  for (const TensorSlice& slice : entry.slices.empty() ? absl::MakeConstSpan(&all, 1) : entry.slices) {
    const int64_t common = slice.Intersection(wanted).shape().num_elements();
    if (common == 0) continue;
    const auto found = index_.entries.find(entry.slices.empty() ? std::string(name) : slice.Key(name));
    if (found == index_.entries.end() || found->second.dtype != entry.dtype || found->second.shape != slice.shape())
      return damaged("a slice has no entry that suits it");
    for (const auto& [other, unused] : parts) {
      if (slice.Intersection(*other).shape().num_elements() > 0) return damaged("two slices overlap");
    }
    HR_RETURN_IF_ERROR(Load(found->second, nullptr).status());
    parts.emplace_back(&slice, &found->second);
    covered = covered + common;
  }
  if (covered.size() != wanted.shape().num_elements())
    return absl::NotFoundError(absl::StrCat("'", IndexPath(prefix_), "' lacks some of its slices"));

  HR_ASSIGN_OR_RETURN(Tensor result, allocate(entry.dtype, wanted.shape()));
  const Allocator temporary = Tensor::Allocate;
  for (const auto& [slice, part] : parts) {
    HR_ASSIGN_OR_RETURN(const Tensor elements, Load(*part, &temporary));
    CopyOverlap(*slice, elements, wanted, result);
  }
  return result;
}

absl::StatusOr<Tensor> CheckpointReader::Load(const CheckpointEntry& entry, const Allocator* allocate) const {
  if (!SizeFits(entry)) {
    return absl::DataLossError(
        absl::StrCat("'", IndexPath(prefix_), "' gives ", entry.size, " bytes for a ", entry.dtype, entry.shape));
  }
  const std::string path = DataPath(prefix_, entry.shard, index_.shards);
  const auto kept = shards_.find(entry.shard);
  const OpenFile opened = kept == shards_.end() ? OpenFile::ForReading(path) : OpenFile();
  const OpenFile& file = kept == shards_.end() ? opened : kept->second;
  if (!file) return FileError("read", path);
  if (entry.size > SizeOfFile(file) - entry.offset) return absl::DataLossError("'" + path + "' is cut short");
  if (allocate == nullptr) return Tensor();
  HR_ASSIGN_OR_RETURN(Tensor tensor, (*allocate)(entry.dtype, entry.shape));
  HR_RETURN_IF_ERROR(ReadElements(file, path, entry, tensor));
  return tensor;
}

}  // namespace hr
