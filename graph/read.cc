// Parses GraphDefs, and says what a file is when it is not one.
#include <limits>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "core/io/file.h"
#include "core/io/utf8.h"
#include "google/protobuf/io/tokenizer.h"
#include "google/protobuf/text_format.h"
#include "graph/import.h"

namespace hr {
namespace {

class FirstError : public google::protobuf::io::ErrorCollector {
 public:
  void RecordError(int line, int column, std::string_view message) override {
    if (text.empty()) text = absl::StrCat("line ", line + 1, ", column ", column + 1, ": ", message);
  }
  std::string text;
};

absl::StatusOr<headrace::GraphDef> Parse(std::string_view bytes, GraphFormat format) {
  HR_REQUIRE(bytes.size() <= std::numeric_limits<int>::max(), "a GraphDef cannot be larger than 2 GiB");
  headrace::GraphDef proto;
  if (format == GraphFormat::kBinary) {
    HR_REQUIRE(proto.ParseFromString(bytes),
               "cannot parse it as a binary GraphDef: it is truncated, damaged, or of another format");
    return proto;
  }
  absl::ConsumePrefix(&bytes, "\xEF\xBB\xBF");
  FirstError error;
  google::protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.AllowUnknownField(true);
  parser.SetRecursionLimit(100);
  HR_REQUIRE(parser.ParseFromString(bytes, &proto), "cannot parse it as a text GraphDef: ", error.text);
  return proto;
}

// PowerShell and Notepad save text as UTF-16. Outside its comments, a text GraphDef is ASCII.
void DecodeUtf16(std::string& file) {
  const bool little = file.starts_with("\xFF\xFE");
  if (!little && !file.starts_with("\xFE\xFF")) return;
  std::string text;
  for (size_t i = 2; i + 1 < file.size(); i += 2) {
    AppendUtf8(static_cast<uint8_t>(file[i + !little]) | static_cast<uint8_t>(file[i + little]) << 8, text);
  }
  file = std::move(text);
}

// A binary GraphDef has a control character in its first node, in the tag before the op's name.
bool IsText(std::string_view file) {
  return std::ranges::none_of(file.substr(0, 4096),
                              [](char c) { return absl::ascii_iscntrl(c) && !absl::ascii_isspace(c); });
}

// What people most often hand over in place of a frozen graph.
std::string_view KnownOtherFormat(std::string_view file) {
  constexpr std::pair<std::string_view, std::string_view> kMagic[] = {
      {"\x89HDF", "an HDF5 file, such as a Keras model"},
      {"PK\3\4", "a zip archive"},
      {"\x1F\x8B", "a gzip file"},
      {"\x93NUMPY", "a NumPy array"},
      {"\x89PNG", "a PNG image"},
      {"\xFF\xD8\xFF", "a JPEG image"},
      {"version https://git-lfs", "a Git LFS pointer; run 'git lfs pull'"},
      {"<", "an HTML or XML page"},
      {"{", "JSON"},
      {"\x08\x01\x12", "a SavedModel"},
      {"saved_model_schema_version", "a SavedModel"},
      {"meta_info_def", "a MetaGraph"},
      {"model_checkpoint_path", "a list of checkpoints"},
      {"\x08", "another kind of protocol buffer, such as an ONNX model"},
  };
  if (file.size() > 8 && file[0] != '\n' && file.substr(4, 4) == "TFL3") return "a TensorFlow Lite model";
  for (const auto& [magic, format] : kMagic) {
    if (file.starts_with(magic)) return format;
  }
  return "";
}

// A MetaGraph has one field 1, where a GraphDef has its nodes, and then its graph as field 2.
bool LooksLikeMetaGraph(std::string_view file) {
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const uint8_t*>(file.data()), std::ssize(file));
  int size = 0;
  return stream.ReadTag() == 0x0A && stream.ReadVarintSizeAsInt(&size) && stream.Skip(size) && stream.ReadTag() == 0x12;
}

absl::StatusOr<headrace::GraphDef> ParseFile(std::string file) {
  DecodeUtf16(file);
  HR_REQUIRE(!file.empty(), "the file is empty");
  const std::string_view other = KnownOtherFormat(file);
  HR_REQUIRE(other.empty(), "it is not a GraphDef, but ", other);
  const bool text = IsText(file);
  if (text && file.find('\n') == std::string::npos) std::ranges::replace(file, '\r', '\n');  // or a comment never ends
  absl::StatusOr<headrace::GraphDef> proto = Parse(file, text ? GraphFormat::kText : GraphFormat::kBinary);
  HR_REQUIRE((proto.ok() && proto->node_size() > 0 && !proto->node(0).name().empty()) || !LooksLikeMetaGraph(file),
             "it is not a GraphDef, but a MetaGraph");
  HR_REQUIRE(!proto.ok() || proto->node_size() > 0, "it is not a GraphDef, or has no nodes");
  return proto;
}

}  // namespace

absl::StatusOr<ImportedNodes> ImportGraphDef(Graph& graph, std::string_view graph_def, GraphFormat format,
                                             const ImportOptions& options) {
  HR_ASSIGN_OR_RETURN(headrace::GraphDef proto, Parse(graph_def, format));
  return ImportProto(graph, std::move(proto), options);
}

absl::StatusOr<ImportedNodes> ReadGraph(Graph& graph, const std::string& path, const ImportOptions& options) {
  HR_ASSIGN_OR_RETURN(std::string file, ReadFile(path));
  absl::StatusOr<headrace::GraphDef> proto = ParseFile(std::move(file));
  absl::StatusOr<ImportedNodes> nodes = proto.ok() ? ImportProto(graph, *std::move(proto), options) : proto.status();
  if (!nodes.ok()) return Annotate(nodes.status(), path);
  return nodes;
}

}  // namespace hr
