// The readers of data. Where a format has checksums, some inputs get right ones, or no mutant would pass them.
#include "core/io/checkpoint.h"
#include "core/io/coding.h"
#include "core/io/literal.h"
#include "core/io/npy.h"
#include "core/io/table.h"
#include "core/io/tfrecord.h"
#include "graph/graph_def.h"
#include "headrace/proto/checkpoint.pb.h"
#include "headrace/proto/example.pb.h"
#include "tests/fuzz/target.h"

namespace hr::fuzz {
namespace {

std::string Checked(std::string bytes) {
  PutFixed(Masked(Crc(bytes)), bytes);
  return bytes;
}

// See core/io/table.cc. The block ends with the byte that tells its compression.
std::string TableAround(const std::string& block) {
  const auto handle = [](size_t offset, const std::string& whole) {
    std::string bytes;
    PutVarint(offset, bytes);
    PutVarint(whole.size() - 1, bytes);
    return bytes;
  };
  const std::string data = handle(0, block), empty = EncodeTable({});
  const std::string index = std::string(2, '\0') + static_cast<char>(data.size()) + data + std::string(5, '\0');
  std::string footer = data + handle(block.size() + sizeof(uint32_t), index);
  footer.resize(40);
  return Checked(block) + Checked(index) + footer + empty.substr(empty.size() - 8);
}

std::string IndexOfEntries(const Parts& parts) {
  Table table = {{"", parts[1]}};
  for (size_t i = 2; i + 1 < parts.size(); i += 2) {
    std::string& value = table[parts[i]] = parts[i + 1];
    headrace::BundleEntryProto entry;
    if (!entry.ParseFromString(value) || entry.dtype() == headrace::DT_STRING || entry.offset() > parts[0].size())
      continue;
    entry.set_crc32c(Masked(Crc(std::string_view(parts[0]).substr(entry.offset(), entry.size()))));
    value = entry.SerializeAsString();
  }
  return EncodeTable(table);
}

// (an index), (data, a block of an index) or (data, the header, a key, its entry, ...)
absl::Status ReadCheckpoint(const Parts& parts) {
  WriteScratch("model.data-00000-of-00001", parts[0]);
  WriteScratch("model.index", parts.size() == 1   ? parts[0]
                              : parts.size() == 2 ? TableAround(parts[1])
                                                  : IndexOfEntries(parts));
  HR_ASSIGN_OR_RETURN(const CheckpointReader reader, CheckpointReader::Open(Scratch() + "/model"));
  absl::Status status;
  for (const std::string_view name : reader.names()) {
    status.Update(reader.Verify(name));
    status.Update(reader.Read(name).status());
  }
  return parts.size() > 1 ? status : absl::OkStatus();  // a lone index has no data to be right
}

const google::protobuf::Message* PartOfCheckpoint(size_t part) {
  if (part == 1) return &headrace::BundleHeaderProto::default_instance();
  return part % 2 == 1 ? &headrace::BundleEntryProto::default_instance() : nullptr;
}

absl::Status ReadAllRecords(const std::string& path, Compression compression) {
  HR_ASSIGN_OR_RETURN(const std::unique_ptr<RecordReader> reader, RecordReader::Open(path, compression));
  for (;;) {
    HR_ASSIGN_OR_RETURN(const std::optional<std::string> record, reader->Next());
    if (!record) return absl::OkStatus();
  }
}

// (a file) or (a record's length, its bytes, ...)
absl::Status ReadRecords(const Parts& parts) {
  std::string file;
  for (const std::string& part : parts) file += parts.size() == 1 ? part : Checked(part);
  const std::string path = WriteScratch("records", file);
  const bool gzip = ReadAllRecords(path, Compression::kGzip).ok(), zlib = ReadAllRecords(path, Compression::kZlib).ok();
  return gzip || zlib ? absl::OkStatus() : ReadAllRecords(path, Compression::kNone);
}

// (a .npy file, or a tensor as the command line takes it)
absl::Status ReadNpy(const Parts& parts) {
  const absl::StatusOr<Tensor> literal = ParseLiteral(parts[0], kUnknownType);
  HR_ASSIGN_OR_RETURN(const Tensor tensor, literal.ok() ? literal : ParseNpy(parts[0]));
  return FormatNpy(tensor).status();
}

// Feeds the parts to a graph of seeds.py, and fetches its ends "decoded", "decoded_1", ... It is enough that one works.
class Decoders {
 public:
  explicit Decoders(std::string_view name) { HR_CHECK(ReadGraph(graph_, Fixture(name)).ok()); }

  absl::Status operator()(const Parts& parts) {
    const Tensor records = Tensor::Of<std::string>({std::ssize(parts)}, parts);
    absl::Status status = absl::NotFoundError("there is no decoder");
    for (const Node* node : graph_.nodes()) {
      if (!node->name().starts_with("decoded")) continue;
      const absl::Status one = session_.Run({{"parts:0", records}}, {}, {node}).status();
      if (!status.ok()) status = one;
    }
    return status;
  }

 private:
  Graph graph_;
  Session session_{graph_, {.threads = 1, .optimize = false}};
};

template <const char* kGraph>
absl::Status Decode(const Parts& parts) {
  static auto* decoders = new Decoders(kGraph);
  return (*decoders)(parts);
}

const google::protobuf::Message* PartOfExamples(size_t part) {
  if (part == 0) return &headrace::SequenceExample::default_instance();
  return &headrace::Example::default_instance();
}

constexpr char kExample[] = "example.pb", kWav[] = "wav.pb", kImage[] = "image.pb";

const RegisteredTarget kTargets[] = {
    {"checkpoint", {ReadCheckpoint, PartOfCheckpoint}}, {"tfrecord", {ReadRecords}}, {"npy", {ReadNpy}},
    {"example", {Decode<kExample>, PartOfExamples}},    {"wav", {Decode<kWav>}},     {"image", {Decode<kImage>}},
};

}  // namespace
}  // namespace hr::fuzz
