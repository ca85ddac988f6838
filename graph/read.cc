#include "graph/read.h"

#include <utf8_validity.h>

#include <algorithm>
#include <limits>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/io/coding.h"
#include "core/io/file.h"
#include "core/io/foreign.h"
#include "core/io/utf8.h"
#include "core/machine.h"
#include "google/protobuf/empty.pb.h"
#include "google/protobuf/io/tokenizer.h"
#include "google/protobuf/text_format.h"
#include "graph/import.h"
#include "graph/large_constants.h"
#include "graph/wire.h"
#include "graph/write.h"

namespace hr {
namespace {

using google::protobuf::Message;

constexpr int64_t kHeadSize = 4096;

class FirstError : public google::protobuf::io::ErrorCollector {
 public:
  void RecordError(int line, int column, std::string_view message) override {
    if (text.empty()) text = absl::StrCat("line ", line + 1, ", column ", column + 1, ": ", message);
  }
  std::string text;
};

// Text spells out what an Any holds, under the name of TensorFlow's message. Only assets matter to us.
class AnyTypes : public google::protobuf::TextFormat::Finder {
 public:
  const google::protobuf::Descriptor* FindAnyType(const Message&, const std::string&,
                                                  const std::string& name) const override {
    return name.ends_with(".AssetFileDef") ? headrace::AssetFileDef::descriptor()
                                           : google::protobuf::Empty::descriptor();
  }
};

std::string_view NameOf(const Message& message) { return message.GetDescriptor()->name(); }

absl::Status CheckSize(std::string_view bytes, const Message& message) {
  HR_REQUIRE(bytes.size() <= std::numeric_limits<int>::max(), "a ", NameOf(message), " cannot be larger than 2 GiB");
  return absl::OkStatus();
}

absl::Status NotBinary(const Message& message) {
  return Invalid("cannot parse it as a binary ", NameOf(message), ": it is truncated, damaged, or of another format");
}

absl::Status ParseBinary(std::string_view bytes, Message& message) {
  HR_RETURN_IF_ERROR(CheckSize(bytes, message));
  return message.ParseFromString(bytes) ? absl::OkStatus() : NotBinary(message);
}

// The text parser lets such fields through, and the binary one would then refuse what we made of them.
absl::Status CheckUtf8(const Message& message) {
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  std::vector<const google::protobuf::FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  std::string scratch;
  for (const google::protobuf::FieldDescriptor* field : fields) {
    const bool is_list = field->is_repeated(), is_text = field->type() == field->TYPE_STRING;
    if (!is_text && field->message_type() == nullptr) continue;
    for (int i = 0; i < (is_list ? reflection.FieldSize(message, field) : 1); ++i) {
      if (!is_text) {
        HR_RETURN_IF_ERROR(CheckUtf8(is_list ? reflection.GetRepeatedMessage(message, field, i)
                                             : reflection.GetMessage(message, field)));
        continue;
      }
      const std::string& text = is_list ? reflection.GetRepeatedStringReference(message, field, i, &scratch)
                                        : reflection.GetStringReference(message, field, &scratch);
      HR_REQUIRE(utf8_range::IsStructurallyValid(text), "the ", field->name(), " '",
                 absl::CHexEscape(text.substr(0, 100)), "' of a ", NameOf(message), " is not UTF-8");
    }
  }
  return absl::OkStatus();
}

absl::Status ParseText(std::string_view text, Message& message) {
  HR_RETURN_IF_ERROR(CheckSize(text, message));
  FirstError error;
  const AnyTypes any_types;
  google::protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.SetFinder(&any_types);
  parser.AllowUnknownField(true);
  parser.SetRecursionLimit(100);
  HR_REQUIRE(parser.ParseFromString(absl::StripPrefix(text, "\xEF\xBB\xBF"), &message), "cannot parse it as a text ",
             NameOf(message), ": ", error.text);
  return CheckUtf8(message);
}

bool IsUtf16(std::string_view file) { return file.starts_with("\xFF\xFE") || file.starts_with("\xFE\xFF"); }

// PowerShell and Notepad save text as UTF-16. Outside its comments, the text of a protocol buffer is ASCII.
std::string PlainText(std::string file) {
  if (IsUtf16(file)) {
    const bool little = file[0] == '\xFF';
    std::string text;
    for (size_t i = 2; i + 1 < file.size(); i += 2) {
      AppendUtf8(static_cast<uint8_t>(file[i + !little]) | static_cast<uint8_t>(file[i + little]) << 8, text);
    }
    file = std::move(text);
  }
  if (file.find('\n') == std::string::npos) std::ranges::replace(file, '\r', '\n');  // or a comment never ends
  return file;
}

// A binary graph has a control character in its first node, in the tag before the op's name.
bool IsText(std::string_view head) {
  return IsUtf16(head) ||
         std::ranges::none_of(head, [](char c) { return absl::ascii_iscntrl(c) && !absl::ascii_isspace(c); });
}

// The three messages have no field's name in common, so the first one tells.
ModelFormat FormatOfText(std::string_view text) {
  for (std::string_view line : absl::StrSplit(absl::StripPrefix(text, "\xEF\xBB\xBF"), '\n')) {
    line = absl::StripLeadingAsciiWhitespace(line);
    if (line.empty() || line[0] == '#') continue;
    const std::string field(line.substr(0, line.find_first_of(" \t\r:{<")));
    if (headrace::SavedModel::descriptor()->FindFieldByName(field) != nullptr) return ModelFormat::kSavedModel;
    if (headrace::MetaGraphDef::descriptor()->FindFieldByName(field) != nullptr) return ModelFormat::kMetaGraph;
    break;
  }
  return ModelFormat::kGraph;
}

// Takes the tag and the length of field 1 or 2.
bool TakeHead(std::string_view& bytes, int field, uint64_t& length) {
  return absl::ConsumePrefix(&bytes, field == 1 ? "\x0A" : "\x12") && TakeVarint(bytes, length);
}

// A node starts with its name and its op's. In that place a MetaGraph's header has a version and a list of ops.
bool StartsLikeNode(std::string_view bytes) {
  uint64_t length = 0;
  if (!TakeHead(bytes, 1, length) || length > bytes.size()) return false;
  bytes.remove_prefix(length);
  return TakeHead(bytes, 2, length) && length > 0 && !bytes.starts_with('\x0A');
}

ModelFormat FormatOfBinary(const FileBytes& file, std::string_view head) {
  if (head.starts_with("\x08\x01")) return ModelFormat::kSavedModel;  // its schema's version
  std::string_view rest = head;
  uint64_t length = 0;
  if (TakeHead(rest, 1, length) && length <= file.size()) {
    const bool graph_follows = file.Peek(static_cast<int64_t>(head.size() - rest.size() + length), 1) == "\x12";
    return graph_follows && !StartsLikeNode(rest.substr(0, length)) ? ModelFormat::kMetaGraph : ModelFormat::kGraph;
  }
  // Without their first field, all three start alike.
  if (file.path().ends_with("saved_model.pb")) return ModelFormat::kSavedModel;
  return file.path().ends_with(".meta") ? ModelFormat::kMetaGraph : ModelFormat::kGraph;
}

absl::StatusOr<ModelProto> ParseModel(const FileBytes& file) {
  HR_REQUIRE(file.size() > 0, "the file is empty");
  const std::string_view foreign = ForeignFormat(file);
  HR_REQUIRE(foreign.empty(), "it is ", foreign);
  if (file.size() > UsableMemory()) return absl::ResourceExhaustedError("it is too large to read");

  const std::string head = file.Peek(0, kHeadSize);
  const bool is_text = IsText(head);
  std::string text(is_text ? file.size() : 0, '\0');
  HR_RETURN_IF_ERROR(file.Read(0, std::ssize(text), text.data()));
  text = PlainText(std::move(text));
  const auto parse = [&](auto& message) {
    if (is_text) return ParseText(text, message);
    return ParseFile(file, message) ? absl::OkStatus() : NotBinary(message);
  };

  ModelProto proto = {.format = is_text ? FormatOfText(text) : FormatOfBinary(file, head)};
  headrace::SavedModel& model = proto.model;
  HR_RETURN_IF_ERROR(proto.format == ModelFormat::kSavedModel  ? parse(model)
                     : proto.format == ModelFormat::kMetaGraph ? parse(*model.add_meta_graphs())
                                                               : parse(*model.add_meta_graphs()->mutable_graph_def()));
  HR_REQUIRE(
      std::ranges::any_of(model.meta_graphs(), [](const auto& meta) { return meta.graph_def().node_size() > 0; }),
      proto.format == ModelFormat::kGraph ? "it is not a GraphDef, or has no nodes"
                                          : "it is a SavedModel or a MetaGraph, but has no nodes");
  return proto;
}

}  // namespace

absl::StatusOr<ModelProto> ReadModelProto(const std::string& path) {
  HR_ASSIGN_OR_RETURN(const FileBytes file, FileBytes::OpenOrDrain(path));
  absl::StatusOr<ModelProto> proto = ParseModel(file);
  if (!proto.ok()) return Annotate(proto.status(), path);
  return proto;
}

absl::StatusOr<std::string> ReadPlainText(const std::string& path) {
  HR_ASSIGN_OR_RETURN(std::string file, ReadFile(path));
  return std::string(absl::StripPrefix(PlainText(std::move(file)), "\xEF\xBB\xBF"));
}

absl::Status ReadTextProto(const std::string& path, Message& message) {
  HR_ASSIGN_OR_RETURN(const std::string text, ReadPlainText(path));
  return Annotate(ParseText(text, message), path);
}

absl::StatusOr<ImportedNodes> ImportGraphDef(Graph& graph, std::string_view graph_def, GraphFormat format,
                                             const ImportOptions& options) {
  headrace::GraphDef proto;
  HR_RETURN_IF_ERROR(format == GraphFormat::kText ? ParseText(graph_def, proto) : ParseBinary(graph_def, proto));
  return ImportProto(graph, std::move(proto), options);
}

absl::StatusOr<ImportedNodes> ImportLightGraphDef(Graph& graph, std::string_view light, const LargeConstants& constants,
                                                  const ImportOptions& options) {
  headrace::GraphDef proto;
  HR_RETURN_IF_ERROR(ParseBinary(light, proto));
  return ImportProto(graph, std::move(proto), options, constants);
}

absl::StatusOr<std::string> WholeGraphDef(std::string_view light, const LargeConstants& constants) {
  headrace::GraphDef proto;
  HR_RETURN_IF_ERROR(ParseBinary(light, proto));
  constants.PutBack(proto);
  return Serialize(proto, GraphFormat::kBinary);
}

absl::StatusOr<ImportedNodes> ReadGraph(Graph& graph, const std::string& path, const ImportOptions& options) {
  HR_ASSIGN_OR_RETURN(ModelProto proto, ReadModelProto(path));
  HR_REQUIRE(proto.format == ModelFormat::kGraph, path, ": it is not a GraphDef, but a ",
             proto.format == ModelFormat::kMetaGraph ? "MetaGraph" : "SavedModel", ". Open it with Model::Load.");
  absl::StatusOr<ImportedNodes> nodes =
      ImportProto(graph, std::move(*proto.model.mutable_meta_graphs(0)->mutable_graph_def()), options);
  if (!nodes.ok()) return Annotate(nodes.status(), path);
  return nodes;
}

}  // namespace hr
