#include "core/io/checkpoint_index.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "absl/strings/escaping.h"
#include "core/io/coding.h"
#include "core/io/table.h"
#include "headrace/proto/checkpoint.pb.h"

namespace hr {
namespace {

constexpr int kFormatVersion = 1;

std::string EncodeEntry(const CheckpointEntry& entry) {
  headrace::BundleEntryProto proto;
  proto.set_dtype(static_cast<headrace::DataType>(entry.dtype));
  headrace::TensorShapeProto& shape = *proto.mutable_shape();
  for (const int64_t size : entry.shape.sizes()) shape.add_dim()->set_size(size);
  proto.set_shard_id(entry.shard);
  proto.set_offset(entry.offset);
  proto.set_size(entry.size);
  proto.set_crc32c(entry.checksum);
  for (const TensorSlice& slice : entry.slices) {
    headrace::TensorSliceProto& box = *proto.add_slices();
    for (const auto& [start, length] : slice.extents) {
      headrace::TensorSliceProto::Extent& extent = *box.add_extent();
      extent.set_start(start);
      if (length != Extent::kWhole) extent.set_length(length);
    }
  }
  return proto.SerializeAsString();
}

absl::StatusOr<CheckpointEntry> DecodeEntry(const std::string& bytes, int shards) {
  headrace::BundleEntryProto proto;
  if (!proto.ParseFromString(bytes)) return absl::DataLossError("it cannot be parsed");
  Ints sizes;
  for (const auto& dim : proto.shape().dim()) sizes.push_back(dim.size());
  if (proto.shape().unknown_rank() || sizes.size() > Shape::kMaxRank || !Shape(sizes).known())
    return absl::DataLossError("its shape is not valid");
  if (proto.shard_id() < 0 || proto.shard_id() >= std::max(shards, 1) || proto.offset() < 0 || proto.size() < 0)
    return absl::DataLossError("its place is not valid");

  CheckpointEntry entry = {.dtype = static_cast<DType>(proto.dtype()),
                           .shape = Shape(sizes),
                           .shard = proto.shard_id(),
                           .offset = proto.offset(),
                           .size = proto.size(),
                           .checksum = proto.crc32c()};
  for (const headrace::TensorSliceProto& box : proto.slices()) {
    TensorSlice& slice = entry.slices.emplace_back(entry.shape);
    slice.extents.clear();
    for (const auto& extent : box.extent())
      slice.extents.push_back({extent.start(), extent.has_length() ? extent.length() : Extent::kWhole});
    if (!slice.fits()) return absl::DataLossError("a slice lies outside the tensor");
  }
  return entry;
}

absl::StatusOr<CheckpointIndex> Decode(std::string_view file) {
  HR_ASSIGN_OR_RETURN(Table table, DecodeTable(file));
  const Table::node_type first = table.extract("");
  headrace::BundleHeaderProto header;
  if (!first || !header.ParseFromString(first.mapped()) || header.num_shards() < 0)
    return absl::DataLossError("it has no valid header");
  if (header.endianness() != headrace::BundleHeaderProto::LITTLE)
    return absl::UnimplementedError("it was written on a big-endian machine");
  if (header.version().min_consumer() > kFormatVersion)
    return absl::UnimplementedError("it is in a later version of the format");

  CheckpointIndex index = {.shards = header.num_shards()};
  for (const auto& [key, value] : table) {
    absl::StatusOr<CheckpointEntry> entry = DecodeEntry(value, index.shards);
    if (!entry.ok()) return Annotate(entry.status(), absl::StrCat("tensor '", absl::Utf8SafeCEscape(key), "'"));
    index.entries.emplace_hint(index.entries.end(), key, *std::move(entry));
  }
  return index;
}

}  // namespace

std::string EncodeIndex(const CheckpointIndex& index) {
  headrace::BundleHeaderProto header;
  header.set_num_shards(index.shards);
  header.mutable_version()->set_producer(kFormatVersion);
  Table table = {{"", header.SerializeAsString()}};
  for (const auto& [key, entry] : index.entries) table.emplace_hint(table.end(), key, EncodeEntry(entry));
  return EncodeTable(table);
}

absl::StatusOr<CheckpointIndex> DecodeIndex(std::string_view file, const std::string& path) {
  absl::StatusOr<CheckpointIndex> index = Decode(file);
  if (index.ok()) return index;
  return Annotate(index.status(), absl::StrCat("Cannot read the checkpoint index '", path, "'"));
}

std::string IndexPath(const std::string& prefix) { return prefix + ".index"; }

std::string DataPath(const std::string& prefix, int shard, int shards) {
  return absl::StrCat(prefix, ".data-", absl::Dec(shard, absl::kZeroPad5), "-of-", absl::Dec(shards, absl::kZeroPad5));
}

std::string LengthsAsChecked(absl::Span<const uint64_t> lengths) {
  std::string bytes;
  for (const uint64_t length : lengths) {
    if (length <= std::numeric_limits<uint32_t>::max()) {
      PutFixed<uint32_t>(length, bytes);
    } else {
      PutFixed(length, bytes);
    }
  }
  return bytes;
}

}  // namespace hr
