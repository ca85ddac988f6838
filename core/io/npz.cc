// An .npz file is a zip archive of .npy files: each one after a local header, then a directory of them all, then
// end records. Entries are stored uncompressed, and always in the 64-bit form, so that size makes no special case.
#include "core/io/npz.h"

#include <zlib.h>

#include "core/io/file.h"
#include "core/io/npy.h"

namespace hr {
namespace {

constexpr uint16_t kZip64Version = 45;
constexpr uint16_t kUtf8Names = 0x800;
constexpr uint16_t kFirstDay = 0x21;  // 1980-01-01: equal arrays give equal files
constexpr uint16_t kZip64Extra = 1;
constexpr uint32_t kSeeExtra = 0xFFFFFFFF;
constexpr uint16_t k0Short = 0;
constexpr uint32_t k0Long = 0;

template <class... Fields>
std::string Pack(Fields... fields) {
  std::string bytes;
  (bytes.append(reinterpret_cast<const char*>(&fields), sizeof fields), ...);
  return bytes;
}

uint32_t Crc(uint32_t crc, std::string_view bytes) {
  return bytes.empty() ? crc : crc32_z(crc, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
}

absl::Status WriteArchive(absl::Span<const std::pair<std::string, Tensor>> arrays, ByteSink sink) {
  std::string directory;
  uint64_t offset = 0;
  for (const auto& [key, tensor] : arrays) {
    const std::string name = key + ".npy";
    HR_REQUIRE(name.size() <= 0xFFFF, "a name of ", key.size(), " bytes is too long for an .npz file");
    HR_ASSIGN_OR_RETURN(const NpyFile file, FormatNpy(tensor));
    const std::string_view body(static_cast<const char*>(file.body.raw()), file.body.num_bytes());
    const uint64_t size = file.header.size() + body.size();
    const std::string entry = Pack(kZip64Version, kUtf8Names, /*method*/ k0Short, /*time*/ k0Short, kFirstDay,
                                   Crc(Crc(0, file.header), body), kSeeExtra, kSeeExtra, uint16_t(name.size()));
    const std::string local =
        absl::StrCat("PK\3\4", entry, Pack(uint16_t{20}), name, Pack(kZip64Extra, uint16_t{16}, size, size));
    absl::StrAppend(
        &directory, "PK\1\2", Pack(kZip64Version), entry,
        Pack(uint16_t{28}, /*comment*/ k0Short, /*disk*/ k0Short, /*attributes*/ k0Short, k0Long, kSeeExtra), name,
        Pack(kZip64Extra, uint16_t{24}, size, size, offset));
    HR_RETURN_IF_ERROR(sink(local + file.header));
    HR_RETURN_IF_ERROR(sink(body));
    offset += local.size() + size;
  }
  const uint64_t count = arrays.size(), size = directory.size();
  const uint16_t short_count = std::min<uint64_t>(count, 0xFFFF);
  if (count > 0) {  // NumPy knows an empty archive by its starting with the last record
    absl::StrAppend(&directory, "PK\6\6",
                    Pack(uint64_t{44}, kZip64Version, kZip64Version, k0Long, k0Long, count, count, size, offset),
                    "PK\6\7", Pack(k0Long, offset + size, uint32_t{1}));
  }
  absl::StrAppend(&directory, "PK\5\6",
                  Pack(k0Short, k0Short, short_count, short_count, uint32_t(size),
                       uint32_t(std::min<uint64_t>(offset, kSeeExtra)), k0Short));
  return sink(directory);
}

}  // namespace

absl::Status WriteNpz(const std::string& path, absl::Span<const std::pair<std::string, Tensor>> arrays) {
  return WriteFile(path, [&](ByteSink sink) { return WriteArchive(arrays, sink); });
}

}  // namespace hr
