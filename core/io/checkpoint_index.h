// The index of a checkpoint, which says where each tensor is. checkpoint_writer.cc explains the format.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "core/io/checkpoint_slice.h"

namespace hr {

struct CheckpointEntry {
  DType dtype = kUnknownType;
  Shape shape;
  int shard = 0;
  int64_t offset = 0;
  int64_t size = 0;
  uint32_t checksum = 0;
  std::vector<TensorSlice> slices;  // if there are any, their entries hold the data
};

struct CheckpointIndex {
  int shards = 1;
  std::map<std::string, CheckpointEntry, std::less<>> entries;
};

std::string EncodeIndex(const CheckpointIndex& index);
// In the result, shapes are known, slices fit, and shards are within the count. Errors name `path`.
absl::StatusOr<CheckpointIndex> DecodeIndex(std::string_view file, const std::string& path);

std::string IndexPath(const std::string& prefix);
std::string DataPath(const std::string& prefix, int shard, int shards);
// The lengths of a string tensor, as its checksum sees them.
std::string LengthsAsChecked(absl::Span<const uint64_t> lengths);

}  // namespace hr
