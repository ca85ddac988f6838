// A table is laid out as follows. Numbers are varints unless their size is given.
//
//   file     data blocks, a meta-index block (unused), an index block, the footer
//   block    entries; the offsets of its restarts, and their count (4 bytes each); the trailer
//   entry    the sizes of what its key shares with the previous key, of the rest of the key and of the value; then
//            that rest, and the value. A restart is an entry that shares nothing, where a search may begin.
//   trailer  1 if the block is compressed with Snappy, or else 0 (1 byte); the masked CRC of all before it (4 bytes)
//   handle   a block's offset, and its size without the trailer
//   footer   the handles of the meta-index and the index, padded to 40 bytes; the magic number (8 bytes)
//
// The index has an entry for each data block: a key that is not before any of the block's, and the block's handle.
#include "core/io/table.h"

#include <snappy.h>

#include <algorithm>
#include <utility>

#include "core/io/coding.h"

namespace hr {
namespace {

constexpr uint64_t kMagic = 0xDB4775248B80FB57;
constexpr size_t kFooterSize = 48;
constexpr size_t kTrailerSize = 5;
constexpr size_t kBlockSize = 1 << 18;
constexpr int kRestartInterval = 16;
constexpr char kPlain = 0;
constexpr char kSnappy = 1;

// Writes a block of the entries from `next` on, until they end or fill `limit` bytes, and returns its handle.
std::string PutBlock(Table::const_iterator& next, Table::const_iterator end, size_t limit, std::string& file) {
  const size_t start = file.size();
  std::string restarts;
  PutFixed<uint32_t>(0, restarts);
  std::string_view previous;
  for (int count = 0; next != end && file.size() - start < limit; ++next, ++count) {
    const auto& [key, value] = *next;
    if (count > 0 && count % kRestartInterval == 0) {
      PutFixed<uint32_t>(file.size() - start, restarts);
      previous = {};
    }
    const size_t shared = std::ranges::mismatch(key, previous).in1 - key.begin();
    for (const size_t size : {shared, key.size() - shared, value.size()}) PutVarint(size, file);
    file.append(key, shared).append(value);
    previous = key;
  }
  PutFixed<uint32_t>(restarts.size() / sizeof(uint32_t), file.append(restarts));

  std::string handle;
  PutVarint(start, handle);
  PutVarint(file.size() - start, handle);
  file += kPlain;
  PutFixed(Masked(Crc(std::string_view(file).substr(start))), file);
  return handle;
}

std::string PutBlock(const Table& table, std::string& file) {
  auto next = table.begin();
  return PutBlock(next, table.end(), std::string::npos, file);
}

struct Handle {
  uint64_t offset = 0;
  uint64_t size = 0;
};

absl::StatusOr<Handle> TakeHandle(std::string_view& bytes, std::string_view file) {
  Handle handle;
  const uint64_t room = file.size() - kFooterSize;
  if (!TakeVarint(bytes, handle.offset) || !TakeVarint(bytes, handle.size) || handle.offset > room ||
      handle.size > room || handle.offset + handle.size + kTrailerSize > room) {
    return absl::DataLossError("a block lies outside the file");
  }
  return handle;
}

absl::StatusOr<std::string> Unpack(std::string_view file, Handle handle) {
  const std::string_view stored = file.substr(handle.offset, handle.size);
  const size_t trailer = handle.offset + handle.size;
  if (Masked(Crc(file.substr(handle.offset, handle.size + 1))) != FixedAt<uint32_t>(file, trailer + 1))
    return absl::DataLossError(absl::StrCat("the checksum of the block at byte ", handle.offset, " does not match"));
  if (file[trailer] == kPlain) return std::string(stored);
  // Uncompress believes the size that a block claims, so the block is checked first.
  std::string block;
  if (file[trailer] != kSnappy || !snappy::IsValidCompressedBuffer(stored.data(), stored.size()) ||
      !snappy::Uncompress(stored.data(), stored.size(), &block)) {
    return absl::DataLossError("a block cannot be decompressed");
  }
  return block;
}

// Adds a block's entries to `table`, all of whose keys must come before them.
absl::Status ReadBlock(std::string_view file, Handle handle, Table& table) {
  const auto malformed = [] { return absl::DataLossError("a block is malformed"); };
  HR_ASSIGN_OR_RETURN(const std::string block, Unpack(file, handle));
  if (block.size() < sizeof(uint32_t)) return malformed();
  const uint64_t tail = (uint64_t{FixedAt<uint32_t>(block, block.size() - sizeof(uint32_t))} + 1) * sizeof(uint32_t);
  if (tail > block.size()) return malformed();

  std::string key;
  uint64_t key_budget = block.size() * kRestartInterval * 4;  // without restarts, keys could take quadratic memory
  for (std::string_view rest(block.data(), block.size() - tail); !rest.empty();) {
    uint64_t shared = 0;
    uint64_t fresh = 0;
    uint64_t size = 0;
    if (!TakeVarint(rest, shared) || !TakeVarint(rest, fresh) || !TakeVarint(rest, size) || shared > key.size() ||
        fresh > rest.size() || size > rest.size() - fresh || shared + fresh > key_budget) {
      return malformed();
    }
    key.replace(shared, std::string::npos, rest.substr(0, fresh));
    key_budget -= key.size();
    if (!table.empty() && key <= table.rbegin()->first) return absl::DataLossError("its keys are out of order");
    table.emplace_hint(table.end(), key, rest.substr(fresh, size));
    rest.remove_prefix(fresh + size);
  }
  return absl::OkStatus();
}

}  // namespace

std::string EncodeTable(const Table& table) {
  std::string file;
  Table index;
  for (auto next = table.begin(); next != table.end();) {
    std::string handle = PutBlock(next, table.end(), kBlockSize, file);
    index.emplace(std::prev(next)->first, std::move(handle));
  }
  std::string footer = PutBlock({}, file);
  footer += PutBlock(index, file);
  footer.resize(kFooterSize - sizeof kMagic);
  PutFixed(kMagic, footer);
  return file + footer;
}

bool EndsLikeTable(std::string_view tail) {
  return tail.size() >= sizeof kMagic && FixedAt<uint64_t>(tail, tail.size() - sizeof kMagic) == kMagic;
}

absl::StatusOr<Table> DecodeTable(std::string_view file) {
  if (file.size() < kFooterSize || !EndsLikeTable(file))
    return absl::DataLossError("it is cut short, or is another kind of file");
  std::string_view footer = file.substr(file.size() - kFooterSize);
  HR_RETURN_IF_ERROR(TakeHandle(footer, file).status());  // of the meta-index
  HR_ASSIGN_OR_RETURN(const Handle root, TakeHandle(footer, file));
  Table index;
  HR_RETURN_IF_ERROR(ReadBlock(file, root, index));

  Table table;
  uint64_t end = 0;
  for (const auto& [key, value] : index) {
    std::string_view bytes = value;
    HR_ASSIGN_OR_RETURN(const Handle handle, TakeHandle(bytes, file));
    if (handle.offset < end) return absl::DataLossError("its blocks overlap");
    end = handle.offset + handle.size + kTrailerSize;
    HR_RETURN_IF_ERROR(ReadBlock(file, handle, table));
  }
  return table;
}

}  // namespace hr
