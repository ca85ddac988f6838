// checkpoint_writer.cc explains the format.
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "core/elements.h"
#include "core/io/checkpoint.h"
#include "core/io/coding.h"
#include "core/io/file.h"
#include "core/io/foreign.h"
#include "core/near_miss.h"

namespace hr {
namespace {

constexpr int kMostOpenShards = 16;

bool IsTableAt(const std::string& path, const FileAccess& files) {
  if (!files.CheckRead(path).ok()) return false;
  const absl::StatusOr<FileBytes> file = FileBytes::Open(path);
  return file.ok() && IsTable(*file);
}

// A V1 checkpoint is one table, or one for each shard.
bool IsV1(const std::string& prefix, const FileAccess& files) {
  const std::string folder = FolderOf(prefix), first_shard = prefix.substr(prefix.rfind('/') + 1) + "-00000-of-";
  return IsTableAt(prefix, files) || std::ranges::any_of(NamesIn(folder), [&](const std::string& name) {
           return name.starts_with(first_shard) && IsTableAt(absl::StrCat(folder, "/", name), files);
         });
}

// Why there is no index for this prefix.
absl::Status Missing(const std::string& prefix, const FileAccess& files) {
  const std::string stem = prefix.substr(0, prefix.rfind('.'));
  const bool names_a_file = files.CheckRead(IndexPath(stem)).ok() && access(IndexPath(stem).c_str(), F_OK) == 0;
  if (!names_a_file && IsV1(prefix, files))
    return absl::UnimplementedError(absl::StrCat("'", prefix, "' is ", kV1Checkpoint));
  return absl::NotFoundError(absl::StrCat("There is no checkpoint '", prefix, "': '", IndexPath(prefix),
                                          "' does not exist.", DidYouMean(names_a_file ? stem : "")));
}

// `damage`, unless the file only stands for one that was never fetched.
absl::Status Explained(const FileBytes& file, absl::Status damage) {
  const std::string_view unfetched = UnfetchedFile(file);
  return unfetched.empty() ? std::move(damage)
                           : absl::DataLossError(absl::StrCat("'", file.path(), "' is ", unfetched));
}

absl::Status WrongChecksum(const FileBytes& file) {
  return Explained(file, absl::DataLossError("'" + file.path() + "' is damaged: the checksum does not match"));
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
  const absl::crc32c_t crc = Crc(LengthsAsChecked(lengths));
  if (bytes.size() < sizeof(uint32_t) || Masked(Crc(bytes, crc)) != checksum) return false;
  bytes.remove_prefix(sizeof(uint32_t));
  for (size_t i = 0; i < strings.size(); ++i) {
    if (lengths[i] > bytes.size()) return false;
    strings[i] = bytes.substr(0, lengths[i]);
    bytes.remove_prefix(lengths[i]);
  }
  return bytes.empty();
}

// Reads the entry's bytes into `to`, a part at a time, so that each is still in the cache for the checksum. Without
// `to`, it only checks them.
absl::Status ReadNumbers(const FileBytes& file, const CheckpointEntry& entry, char* to) {
  constexpr int64_t kPart = 1 << 18;
  std::string scratch(to == nullptr ? std::min(kPart, entry.size) : 0, '\0');
  absl::crc32c_t crc{0};
  for (int64_t done = 0; done < entry.size; done += kPart) {
    const int64_t count = std::min(kPart, entry.size - done);
    char* part = to == nullptr ? scratch.data() : to + done;
    HR_RETURN_IF_ERROR(file.Read(entry.offset + done, count, part));
    crc = Crc(std::string_view(part, count), crc);
  }
  return Masked(crc) == entry.checksum ? absl::OkStatus() : WrongChecksum(file);
}

absl::Status ReadStrings(const FileBytes& file, const CheckpointEntry& entry, absl::Span<std::string> strings) {
  HR_ASSIGN_OR_RETURN(const Tensor stored, Tensor::Allocate(kUint8, {entry.size}));
  HR_RETURN_IF_ERROR(file.Read(entry.offset, entry.size, stored.raw()));
  const std::string_view bytes(static_cast<const char*>(stored.raw()), entry.size);
  return DecodeStrings(bytes, entry.checksum, strings) ? absl::OkStatus() : WrongChecksum(file);
}

absl::Status BlameTensor(std::string_view name, const absl::Status& status) {
  return Annotate(status, absl::StrCat("Cannot read tensor '", name, "'"));
}

}  // namespace

CheckpointReader::CheckpointReader(std::string prefix, CheckpointIndex index, FileAccess access)
    : prefix_(std::move(prefix)), index_(std::move(index)), access_(std::move(access)) {
  for (int shard = 0; shard < std::min(index_.shards, kMostOpenShards); ++shard) {
    if (auto file = OpenShard(shard); file.ok()) shards_.emplace(shard, *std::move(file));
  }
}

absl::StatusOr<CheckpointReader> CheckpointReader::Open(const std::string& prefix, const FileAccess& access) {
  HR_RETURN_IF_ERROR(CheckPath(prefix));
  const std::string path = IndexPath(prefix);
  HR_RETURN_IF_ERROR(access.CheckRead(path));
  for (absl::StatusOr<std::string> file = ReadFile(path);;) {
    if (!file.ok()) return absl::IsNotFound(file.status()) ? Missing(prefix, access) : file.status();
    absl::StatusOr<CheckpointIndex> index = DecodeIndex(*file, path);
    if (!index.ok()) {
      HR_ASSIGN_OR_RETURN(const FileBytes bytes, FileBytes::Open(path));
      return Explained(bytes, index.status());
    }
    CheckpointReader reader(prefix, *std::move(index), access);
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
  return BlameTensor(name, tensor.status());
}

absl::Status CheckpointReader::Verify(std::string_view name) const {
  HR_ASSIGN_OR_RETURN(const CheckpointEntry* entry, Find(name));
  if (entry->dtype == kString) return Read(name).status();
  if (!(kAllTypes | kQuantized).contains(entry->dtype)) return absl::OkStatus();  // its checksum follows other rules
  const auto check = [&](const CheckpointEntry& part) -> absl::Status {
    HR_ASSIGN_OR_RETURN(const auto file, ShardOf(part));
    return ReadNumbers(*file, part, nullptr);
  };
  for (const TensorSlice& slice : entry->slices) {
    const auto part = index_.entries.find(slice.Key(name));
    if (part != index_.entries.end() && part->second.dtype == entry->dtype)
      HR_RETURN_IF_ERROR(BlameTensor(name, check(part->second)));
  }
  return entry->slices.empty() ? BlameTensor(name, check(*entry)) : absl::OkStatus();
}

absl::StatusOr<Tensor> CheckpointReader::Assemble(std::string_view name, const CheckpointEntry& entry,
                                                  const TensorSlice& wanted, Allocator allocate) const {
  if (!(kAllTypes | kQuantized).contains(entry.dtype))
    return absl::UnimplementedError(absl::StrCat("its type, ", entry.dtype, ", is not supported"));
  if (entry.slices.empty() && wanted.shape() == entry.shape) return Load(entry, allocate);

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
    HR_RETURN_IF_ERROR(ShardOf(found->second).status());
    parts.emplace_back(&slice, &found->second);
    covered = covered + common;
  }
  if (covered.size() != wanted.shape().num_elements())
    return absl::NotFoundError(absl::StrCat("'", IndexPath(prefix_), "' lacks some of its slices"));

  if (parts.size() == 1 && parts[0].second->shape == wanted.shape()) return Load(*parts[0].second, allocate);
  HR_ASSIGN_OR_RETURN(Tensor result, allocate(entry.dtype, wanted.shape()));
  for (const auto& [slice, part] : parts) {
    HR_ASSIGN_OR_RETURN(const Tensor elements, Load(*part, Tensor::Allocate));
    CopyOverlap(*slice, elements, wanted, result);
  }
  return result;
}

absl::StatusOr<Tensor> CheckpointReader::Load(const CheckpointEntry& entry, Allocator allocate) const {
  HR_ASSIGN_OR_RETURN(const auto file, ShardOf(entry));
  HR_ASSIGN_OR_RETURN(Tensor tensor, allocate(entry.dtype, entry.shape));
  HR_RETURN_IF_ERROR(entry.dtype == kString ? ReadStrings(*file, entry, tensor.values<std::string>())
                                            : ReadNumbers(*file, entry, static_cast<char*>(tensor.raw())));
  if (entry.dtype == kBool) NormalizeBools(tensor);
  return tensor;
}

absl::StatusOr<std::shared_ptr<const FileBytes>> CheckpointReader::ShardOf(const CheckpointEntry& entry) const {
  if (!SizeFits(entry)) {
    return absl::DataLossError(
        absl::StrCat("'", IndexPath(prefix_), "' gives ", entry.size, " bytes for a ", entry.dtype, entry.shape));
  }
  const auto kept = shards_.find(entry.shard);
  HR_ASSIGN_OR_RETURN(auto file, kept != shards_.end() ? kept->second : OpenShard(entry.shard));
  if (entry.size > file->size() - entry.offset)
    return Explained(*file, absl::DataLossError("'" + file->path() + "' is cut short"));
  return file;
}

absl::StatusOr<std::shared_ptr<const FileBytes>> CheckpointReader::OpenShard(int shard) const {
  const std::string path = DataPath(prefix_, shard, index_.shards);
  HR_RETURN_IF_ERROR(access_.CheckRead(path));
  absl::StatusOr<FileBytes> file = FileBytes::Open(path);
  if (absl::IsNotFound(file.status())) return Annotate(file.status(), "a shard is missing");
  HR_RETURN_IF_ERROR(file.status());
  return std::make_shared<const FileBytes>(*std::move(file));
}

}  // namespace hr
