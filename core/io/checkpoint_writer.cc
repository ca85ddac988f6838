// A checkpoint, which TensorFlow also calls a tensor bundle, is these files:
//
//   PREFIX.index                 a table (see table.cc). Under the empty key is a BundleHeaderProto with the number
//                                of shards, and under each tensor's name a BundleEntryProto with its type, its shape,
//                                its place in a shard and its checksum, which is a masked CRC-32C.
//   PREFIX.data-0000I-of-0000N   shard I of N: the tensors' bytes, one after another
//
// Numbers are stored as they lie in memory. Strings are stored as all their lengths (varints), a checksum of the
// lengths (4 bytes), and all their bytes; both checksums take a length as 4 bytes, or 8 if it needs them. The entry of
// a partitioned tensor lists its slices, and each of those has an entry under a key of its own.
//
// Several files cannot be replaced at once, but the index can, and through N it says which data files count. So a
// checkpoint is replaced by putting data in place under names that the old index does not use, and then the index. If
// the old one has the same N, that is done twice: with links to the data as shards of N + 1, and then for good.
// Everything is synced before what depends on it, so a power cut is no worse than a crash.
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/numbers.h"
#include "core/io/checkpoint.h"
#include "core/io/coding.h"
#include "core/io/file.h"

namespace hr {
namespace {

// A draft of this name, which is never committed, is held for as long as a prefix is being changed.
constexpr std::string_view kLockSuffix = ".saving";

absl::StatusOr<CheckpointIndex> ReadIndex(const std::string& prefix) {
  HR_RETURN_IF_ERROR(CheckPath(prefix));
  HR_ASSIGN_OR_RETURN(const std::string file, ReadFile(IndexPath(prefix)));
  return DecodeIndex(file, IndexPath(prefix));
}

// The N of the checkpoint that is there, or 0 if there is none.
absl::StatusOr<int> ShardsInUse(const std::string& prefix) {
  const absl::StatusOr<CheckpointIndex> index = ReadIndex(prefix);
  if (absl::IsNotFound(index.status())) return 0;
  if (!index.ok()) return index.status();
  return index->shards;
}

// Removes the prefix's data files that its index does not use. If that is in doubt, it removes none.
absl::Status Tidy(Disk& disk, const std::string& prefix) {
  HR_ASSIGN_OR_RETURN(const int in_use, ShardsInUse(prefix));
  const std::string folder = FolderOf(prefix);
  const std::string base = prefix.substr(prefix.rfind('/') + 1);
  for (const std::string& name : NamesIn(folder)) {
    constexpr size_t kDigits = 5;
    int shard = 0;
    int shards = 0;
    const size_t of = name.rfind("-of-");
    if (of == std::string::npos || of < kDigits || !absl::SimpleAtoi(name.substr(of - kDigits, kDigits), &shard) ||
        !absl::SimpleAtoi(name.substr(of + 4), &shards) || shards == in_use || name != DataPath(base, shard, shards)) {
      continue;
    }
    HR_RETURN_IF_ERROR(SyncFolder(disk, folder));  // or a power cut could bring back an index that needs the file
    const std::string path = DataPath(prefix, shard, shards);
    if (disk.Remove(path) != 0 && errno != ENOENT) return FileError("remove", path);
  }
  return absl::OkStatus();
}

// Runs `change` as the prefix's only writer, and clears up after it and after the folder's writers that have died.
absl::Status ChangeCheckpoint(Disk& disk, const std::string& prefix, absl::FunctionRef<absl::Status()> change) {
  HR_REQUIRE(!prefix.empty(), "The path of a checkpoint cannot be empty");
  HR_RETURN_IF_ERROR(MakeFolders(disk, FolderOf(prefix)));
  RemoveAbandonedDrafts(disk, FolderOf(prefix), [&](const std::string& path) {
    if (path.ends_with(kLockSuffix)) Tidy(disk, path.substr(0, path.size() - kLockSuffix.size())).IgnoreError();
  });
  HR_ASSIGN_OR_RETURN(const auto lock, Draft::Start(disk, absl::StrCat(prefix, kLockSuffix)));
  const absl::Cleanup tidy = [&] { Tidy(disk, prefix).IgnoreError(); };
  return change();
}

// Makes `files`, which have been synced, the shards of a checkpoint.
absl::Status Publish(Disk& disk, const std::string& prefix, CheckpointIndex index,
                     const std::vector<std::string>& files) {
  const auto put = [&](int shards, auto place) {
    for (int i = 0; i < files.size(); ++i) HR_RETURN_IF_ERROR(place(disk, files[i], DataPath(prefix, i, shards)));
    index.shards = shards;
    return ReplaceFile(disk, IndexPath(prefix), EncodeIndex(index));
  };
  const int shards = std::max(static_cast<int>(files.size()), 1);
  const absl::StatusOr<int> old = ShardsInUse(prefix);
  // An index that we cannot read may be good all the same.
  if (!old.ok() || *old == shards) HR_RETURN_IF_ERROR(put(shards + 1, LinkOrCopy));
  return put(shards, MoveFile);
}

// Adds an entry, or adds its slices to those of the same tensor.
absl::Status AddEntry(const std::string& key, const CheckpointEntry& entry, CheckpointIndex& index) {
  const auto [place, fresh] = index.entries.emplace(key, entry);
  if (fresh) return absl::OkStatus();
  CheckpointEntry& known = place->second;
  HR_REQUIRE(!known.slices.empty() && !entry.slices.empty(), "two tensors have the name '", key, "'");
  HR_REQUIRE(known.dtype == entry.dtype && known.shape == entry.shape, "the slices of '", key, "' are of a ",
             known.dtype, known.shape, " and of a ", entry.dtype, entry.shape);
  for (const TensorSlice& slice : entry.slices) {
    for (const TensorSlice& other : known.slices)
      HR_REQUIRE(slice.Intersection(other).shape().num_elements() == 0, "two slices of '", key, "' overlap");
    known.slices.push_back(slice);
  }
  return absl::OkStatus();
}

// Appends the elements to the shard, and sets the entry's size and checksum.
absl::Status WriteElements(const Tensor& tensor, Draft& shard, CheckpointEntry& entry) {
  absl::crc32c_t crc{0};
  const auto append = [&](std::string_view bytes) {
    crc = Crc(bytes, crc);
    entry.size += std::ssize(bytes);
    return shard.Append(bytes);
  };
  if (tensor.dtype() == kString) {
    std::vector<uint64_t> lengths;
    lengths.reserve(tensor.num_elements());
    std::string varints;
    for (const std::string& text : tensor.values<std::string>()) PutVarint(lengths.emplace_back(text.size()), varints);
    HR_RETURN_IF_ERROR(append(varints));
    crc = Crc(LengthsAsChecked(lengths));
    std::string checksum;
    PutFixed(Masked(crc), checksum);
    HR_RETURN_IF_ERROR(append(checksum));
    for (const std::string& text : tensor.values<std::string>()) HR_RETURN_IF_ERROR(append(text));
  } else {
    HR_RETURN_IF_ERROR(append({static_cast<const char*>(tensor.raw()), static_cast<size_t>(tensor.num_bytes())}));
  }
  entry.checksum = Masked(crc);
  return absl::OkStatus();
}

// Returns the key under which the elements belong.
absl::StatusOr<std::string> Declare(const SavedTensor& tensor, CheckpointIndex& index) {
  const auto& [name, value, slice] = tensor;
  HR_REQUIRE(!name.empty() && name[0] != '\0', "a tensor's name cannot be empty, or start with a NUL character");
  HR_REQUIRE((kAllTypes | kQuantized).contains(value.dtype()), "'", name, "' is of type ", value.dtype(),
             ", which cannot be saved");
  if (!slice) return name;
  HR_REQUIRE(slice->fits() && slice->shape() == value.shape(), "'", name, "' has shape ", value.shape(),
             ", which is not that of its slice");
  if (slice->whole == value.shape()) return name;
  HR_RETURN_IF_ERROR(AddEntry(name, {.dtype = value.dtype(), .shape = slice->whole, .slices = {*slice}}, index));
  return slice->Key(name);
}

}  // namespace

absl::Status WriteCheckpoint(const std::string& prefix, absl::Span<const SavedTensor> tensors, Disk& disk) {
  return ChangeCheckpoint(disk, prefix, [&]() -> absl::Status {
    HR_ASSIGN_OR_RETURN(const auto shard, Draft::Start(disk, DataPath(prefix, 0, 1)));
    CheckpointIndex index;
    int64_t offset = 0;
    for (const SavedTensor& tensor : tensors) {
      HR_ASSIGN_OR_RETURN(const std::string key, Declare(tensor, index));
      CheckpointEntry entry = {.dtype = tensor.value.dtype(), .shape = tensor.value.shape(), .offset = offset};
      HR_RETURN_IF_ERROR(WriteElements(tensor.value, *shard, entry));
      HR_RETURN_IF_ERROR(AddEntry(key, entry, index));
      offset += entry.size;
    }
    HR_RETURN_IF_ERROR(shard->Sync());
    return Publish(disk, prefix, std::move(index), {shard->location()});
  });
}

absl::Status MergeCheckpoints(absl::Span<const std::string> parts, const std::string& prefix, Disk& disk) {
  CheckpointIndex merged;
  std::vector<std::string> files;
  for (const std::string& part : parts) {
    HR_REQUIRE(part != prefix, "'", part, "' cannot be merged into itself");
    HR_ASSIGN_OR_RETURN(CheckpointIndex index, ReadIndex(part));
    std::map<int, int> renumbered;
    for (auto& [key, entry] : index.entries) {
      if (entry.slices.empty()) {
        const auto [place, fresh] = renumbered.emplace(entry.shard, files.size());
        if (fresh) files.push_back(DataPath(part, entry.shard, index.shards));
        entry.shard = place->second;
      }
      HR_RETURN_IF_ERROR(AddEntry(key, entry, merged));
    }
  }
  for (const std::string& path : files) {
    const OpenFile file = OpenFile::ForReading(path);
    if (!file || disk.Sync(file.get()) != 0) return FileError("merge", path);
  }
  HR_RETURN_IF_ERROR(ChangeCheckpoint(disk, prefix, [&] { return Publish(disk, prefix, std::move(merged), files); }));
  for (const std::string& part : parts) HR_RETURN_IF_ERROR(RemoveCheckpoint(part, disk));
  return absl::OkStatus();
}

absl::Status RemoveCheckpoint(const std::string& prefix, Disk& disk) {
  HR_RETURN_IF_ERROR(CheckPath(prefix));
  if (access(FolderOf(prefix).c_str(), F_OK) != 0) return absl::OkStatus();
  const auto remove = [&] {
    if (disk.Remove(IndexPath(prefix)) != 0 && errno != ENOENT) return FileError("remove", IndexPath(prefix));
    return Tidy(disk, prefix);
  };
  // A full disk may have no room for the lock, and that is when removing matters most.
  const absl::Status status = ChangeCheckpoint(disk, prefix, remove);
  return absl::IsResourceExhausted(status) ? remove() : status;
}

}  // namespace hr
