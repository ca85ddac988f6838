// Checkpoints in TensorFlow's V2 format. One is known by the prefix of its files' paths, which is taken literally.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/io/access.h"
#include "core/io/checkpoint_index.h"
#include "core/io/file_bytes.h"

namespace hr {

struct SavedTensor {
  std::string name;
  Tensor value;
  std::optional<TensorSlice> slice;  // if `value` is only a part of the tensor of that name
};

// Makes the folder if it is missing. Wherever this fails or the process dies, the prefix names either the checkpoint
// that was there before or the new one, whole. Writers of one prefix take turns.
absl::Status WriteCheckpoint(const std::string& prefix, absl::Span<const SavedTensor> tensors,
                             Disk& disk = Disk::Real());

// Makes one checkpoint of several, with the same promise. Their files are moved, so all must be on one file system.
absl::Status MergeCheckpoints(absl::Span<const std::string> parts, const std::string& prefix,
                              Disk& disk = Disk::Real());

// Removes the index first, and then the data. It is no error if there is none.
absl::Status RemoveCheckpoint(const std::string& prefix, Disk& disk = Disk::Real());

// Damage gives kDataLoss, and what is missing gives kNotFound. Thread-safe.
class CheckpointReader {
 public:
  // The reader keeps its first few data files open, and so goes on seeing the same checkpoint after it is overwritten.
  static absl::StatusOr<CheckpointReader> Open(const std::string& prefix, const FileAccess& access = {});
  CheckpointReader(CheckpointReader&&) = default;

  // In order. A partitioned tensor is listed once.
  std::vector<std::string_view> names() const;
  absl::StatusOr<const CheckpointEntry*> Find(std::string_view name) const;
  // The same, but that the tensor must have this type and could have this shape.
  absl::StatusOr<const CheckpointEntry*> Find(std::string_view name, DType dtype, const Shape& shape) const;

  using Allocator = absl::FunctionRef<absl::StatusOr<Tensor>(DType, Shape)>;
  // A tensor, or any slice of it, however it was partitioned. `allocate` is called once for the result, and only when
  // the files are known to be large enough for it.
  absl::StatusOr<Tensor> Read(std::string_view name, const std::optional<TensorSlice>& slice = std::nullopt,
                              Allocator allocate = Tensor::Allocate) const;
  // Fails as Read would if a tensor's bytes are missing or damaged, but takes no memory for numbers.
  absl::Status Verify(std::string_view name) const;

 private:
  CheckpointReader(std::string prefix, CheckpointIndex index, FileAccess access);

  absl::StatusOr<Tensor> Assemble(std::string_view name, const CheckpointEntry& entry, const TensorSlice& wanted,
                                  Allocator allocate) const;
  absl::StatusOr<Tensor> Load(const CheckpointEntry& entry, Allocator allocate) const;
  // The entry's data file, if that is large enough to hold it.
  absl::StatusOr<std::shared_ptr<const FileBytes>> ShardOf(const CheckpointEntry& entry) const;
  absl::StatusOr<std::shared_ptr<const FileBytes>> OpenShard(int shard) const;

  std::string prefix_;
  CheckpointIndex index_;
  FileAccess access_;
  std::map<int, std::shared_ptr<const FileBytes>> shards_;
};

}  // namespace hr
