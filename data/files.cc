// Datasets of the records or the lines of files.
#include <algorithm>

#include "core/io/tfrecord.h"
#include "core/machine.h"
#include "data/dataset_op.h"
#include "session/session_state.h"

namespace hr::data {
namespace {

// Gives the next record of one file, or nothing at its end.
using Record = absl::StatusOr<std::optional<std::string>>;
using FileReader = absl::AnyInvocable<Record()>;
using FileOpener = std::function<absl::StatusOr<FileReader>(const std::string& path, Compression)>;

// An error ends the file in which it happens, and the next one follows.
Made EachFile(const Arguments& given, FileOpener open) {
  HR_ASSIGN_OR_RETURN(const Compression compression, CompressionNamed(given.text("compression_type")));
  const auto start = [compression, open = std::move(open), access = given.patron().session().resources.files](
                         const std::string& path) -> absl::StatusOr<FileReader> {
    HR_RETURN_IF_ERROR(access.CheckRead(path));
    return open(path, compression);
  };
  return [start, paths = given.list("filenames")[0]]() -> Reader {
    return [start, paths, next = int64_t{0}, file = FileReader()](Stop& stop) mutable -> Item {
      do {
        if (!file && next == paths.num_elements()) return End();
        if (!file) {
          HR_ASSIGN_OR_RETURN(file, start(paths.data<std::string>()[next++]));
        }
        Record record = file();
        if (!record.ok() || !record->has_value()) file = nullptr;
        HR_RETURN_IF_ERROR(record.status());
        if (!record->has_value()) continue;
        HR_ASSIGN_OR_RETURN(Tensor scalar, Tensor::Allocate(kString, {}));
        *scalar.data<std::string>() = std::move(*record).value();
        return Element{std::move(scalar)};
      } while (!stop.Poll());
      return stop.status();
    };
  };
}

absl::StatusOr<FileReader> OpenRecords(const std::string& path, Compression compression) {
  HR_ASSIGN_OR_RETURN(std::unique_ptr<RecordReader> reader, RecordReader::Open(path, compression));
  return [reader = std::move(reader)] { return reader->Next(); };
}

absl::Status Lost(const ByteReader& file, std::string_view why) {
  return absl::DataLossError(absl::StrCat("'", file.path(), "' is damaged at offset ", file.offset(), ": ", why));
}

absl::StatusOr<std::string_view> Peek(ByteReader& file, uint64_t count) {
  if (count > UsableMemory() / 4) return Lost(file, "a record is too large to read");
  absl::StatusOr<std::string_view> bytes = file.Peek(count);
  return absl::IsDataLoss(bytes.status()) ? Lost(file, bytes.status().message()) : bytes;
}

Record NextLine(ByteReader& file) {
  std::string_view bytes;
  size_t end = std::string_view::npos;
  for (size_t searched = 0; end == std::string_view::npos; searched = bytes.size()) {
    HR_ASSIGN_OR_RETURN(bytes, Peek(file, searched + 1));
    if (bytes.empty()) return std::nullopt;
    end = bytes.size() > searched ? bytes.find('\n', searched) : bytes.size();
  }
  std::string line(bytes.substr(0, end));
  std::erase(line, '\r');  // wherever it stands, as in TensorFlow
  file.Skip(std::min(end + 1, bytes.size()));
  return line;
}

absl::StatusOr<FileReader> OpenLines(const std::string& path, Compression compression) {
  HR_ASSIGN_OR_RETURN(std::unique_ptr<ByteReader> file, ByteReader::Open(path, compression));
  return [file = std::move(file)] { return NextLine(*file); };
}

struct Layout {
  uint64_t header, record, footer;
};

Record NextFixed(ByteReader& file, const Layout& layout) {
  const uint64_t header = file.offset() == 0 ? layout.header : 0;
  HR_ASSIGN_OR_RETURN(const std::string_view bytes, Peek(file, header + layout.record + layout.footer));
  if (bytes.size() == header + layout.footer) return std::nullopt;
  HR_REQUIRE(bytes.size() >= header + layout.record + layout.footer, "'", file.path(), "' ends at offset ",
             file.offset() + bytes.size(), ", which does not suit a header of ", layout.header, " bytes, records of ",
             layout.record, " and a footer of ", layout.footer);
  file.Skip(header + layout.record);
  return std::string(bytes.substr(header, layout.record));
}

Made FixedLength(const Arguments& given) {
  constexpr int64_t kLargest = int64_t{1} << 60;
  HR_ASSIGN_OR_RETURN(const int64_t record, given.Positive("record_bytes"));
  const int64_t header = given.number("header_bytes"), footer = given.number("footer_bytes");
  HR_REQUIRE(std::min(header, footer) >= 0 && std::max({header, record, footer}) < kLargest, "no file has a header of ",
             header, " bytes, records of ", record, " and a footer of ", footer);
  const Layout layout(header, record, footer);
  return EachFile(given, [layout](const std::string& path, Compression compression) -> absl::StatusOr<FileReader> {
    HR_ASSIGN_OR_RETURN(std::unique_ptr<ByteReader> file, ByteReader::Open(path, compression));
    return [layout, file = std::move(file)] { return NextFixed(*file, layout); };
  });
}

constexpr std::string_view kInputs = "filenames: string, compression_type: string, buffer_size: int64";
constexpr std::string_view kFixedInputs =
    "filenames: string, header_bytes: int64, record_bytes: int64, footer_bytes: int64, buffer_size: int64";

const RegisteredOp kFiles[] = {
    DatasetOp("TFRecordDataset", kInputs, [](const Arguments& given) { return EachFile(given, OpenRecords); }),
    DatasetOp("TextLineDataset", kInputs, [](const Arguments& given) { return EachFile(given, OpenLines); }),
    DatasetOp("FixedLengthRecordDataset", kFixedInputs, FixedLength),
    DatasetOp("FixedLengthRecordDatasetV2", absl::StrCat(kFixedInputs, ", compression_type: string"), FixedLength),
};

}  // namespace
}  // namespace hr::data
