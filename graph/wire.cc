// A message is a row of fields, and parsing any stretch of them merges it into the message. So stretches of small
// fields go to Protocol Buffers, and only the large fields on the way to a tensor are taken apart here.
#include "graph/wire.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <string>
#include <utility>

#include "core/io/coding.h"

namespace hr {
namespace {

using google::protobuf::MessageLite;

constexpr int64_t kLarge = 1 << 16;  // bytes

struct Range {
  int64_t begin = 0;
  int64_t end = 0;

  int64_t size() const { return end - begin; }
};

class Parser {
 public:
  explicit Parser(const FileBytes& file) : file_(file) {}

  template <class Message>
  bool Run(Message& message) {
    Parse({0, file_.size()}, message);
    return ok_;
  }

 private:
  struct Field {
    int number = 0;
    Range content;
    bool has_length = false;
  };

  void Parse(Range range, headrace::SavedModel& model) {
    Walk(range, model, [&](const Field& field) {
      return field.number == model.kMetaGraphsFieldNumber && Take(field, *model.add_meta_graphs());
    });
  }

  void Parse(Range range, headrace::MetaGraphDef& meta) {
    Walk(range, meta, [&](const Field& field) {
      return field.number == meta.kGraphDefFieldNumber && Take(field, *meta.mutable_graph_def());
    });
  }

  void Parse(Range range, headrace::GraphDef& graph) {
    Walk(range, graph, [&](const Field& field) {
      return (field.number == graph.kNodeFieldNumber && Take(field, *graph.add_node())) ||
             (field.number == graph.kLibraryFieldNumber && Take(field, *graph.mutable_library()));
    });
  }

  void Parse(Range range, headrace::FunctionDefLibrary& library) {
    Walk(range, library, [&](const Field& field) {
      return field.number == library.kFunctionFieldNumber && Take(field, *library.add_function());
    });
  }

  void Parse(Range range, headrace::FunctionDef& function) {
    Walk(range, function, [&](const Field& field) {
      return field.number == function.kNodeDefFieldNumber && Take(field, *function.add_node_def());
    });
  }

  void Parse(Range range, headrace::NodeDef& node) {
    Walk(range, node, [&](const Field& entry) {
      if (entry.number != node.kAttrFieldNumber) return false;
      // An entry of a map is a message of its key and its value.
      std::string key;
      headrace::AttrValue value;
      for (Range rest = entry.content; ok_ && rest.size() > 0;) {
        const std::optional<Field> field = Next(rest);
        if (!field) return false;
        if (field->has_length && field->number == 1) Take(*field, key);
        if (field->has_length && field->number == 2) Take(*field, value);
      }
      (*node.mutable_attr())[key] = std::move(value);
      return true;
    });
  }

  void Parse(Range range, headrace::AttrValue& attr) {
    Walk(range, attr, [&](const Field& field) {
      return field.number == attr.kTensorFieldNumber && Take(field, *attr.mutable_tensor());
    });
  }

  void Parse(Range range, headrace::TensorProto& tensor) {
    Walk(range, tensor, [&](const Field& field) {
      return (field.number == tensor.kTensorContentFieldNumber && Take(field, *tensor.mutable_tensor_content())) ||
             (field.number == tensor.kFloatValFieldNumber && Take(field, *tensor.mutable_float_val())) ||
             (field.number == tensor.kDoubleValFieldNumber && Take(field, *tensor.mutable_double_val()));
    });
  }

  void Parse(Range range, std::string& bytes) {
    bytes.resize(range.size());
    Read(range, bytes.data());
  }

  template <std::floating_point T>
  void Parse(Range range, google::protobuf::RepeatedField<T>& list) {
    const int64_t before = list.size(), count = before + range.size() / sizeof(T);
    ok_ = ok_ && range.size() % sizeof(T) == 0 && count <= std::numeric_limits<int>::max();
    if (!ok_) return;
    list.Resize(static_cast<int>(count), 0);
    Read(range, list.mutable_data() + before);
  }

  bool Take(const Field& field, auto& target) {
    Parse(field.content, target);
    return true;
  }

  // Offers each large field to `take`, and merges the others, and those that it declines, into `message`.
  void Walk(Range range, MessageLite& message, absl::FunctionRef<bool(const Field&)> take) {
    int64_t merged = range.begin;
    const auto merge_up_to = [&](int64_t end) {
      std::string bytes;
      Parse({std::exchange(merged, end), end}, bytes);
      ok_ = ok_ && bytes.size() <= std::numeric_limits<int>::max() && message.MergeFromString(bytes);
    };
    for (Range rest = range; ok_ && rest.size() >= kLarge;) {
      const int64_t start = rest.begin;
      const std::optional<Field> field = Next(rest);
      if (!field) break;
      const bool large = field->content.size() >= kLarge;
      if (large || start - merged >= kLarge) merge_up_to(start);
      if (large && take(*field)) merged = rest.begin;
    }
    if (ok_) merge_up_to(range.end);
  }

  // Takes a field off the front. Nothing if it is damaged, or is a group: Protocol Buffers is left to judge those.
  std::optional<Field> Next(Range& rest) {
    enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kLength = 2, kFixed32 = 5 };
    constexpr int64_t kLongestHead = 20;
    if (rest.begin < window_begin_ || rest.begin + kLongestHead > window_begin_ + std::ssize(window_)) {
      window_begin_ = rest.begin;
      window_ = file_.Peek(rest.begin, kLarge);
    }
    std::string_view head = std::string_view(window_).substr(rest.begin - window_begin_, rest.size());
    const size_t available = head.size();
    uint64_t tag = 0, value = 0;
    if (!TakeVarint(head, tag) || tag > std::numeric_limits<uint32_t>::max()) return std::nullopt;
    const uint64_t type = tag & 7;
    if (type != kFixed32 && type != kFixed64 && ((type != kVarint && type != kLength) || !TakeVarint(head, value)))
      return std::nullopt;
    const int64_t begin = rest.begin + static_cast<int64_t>(available - head.size());
    const uint64_t size = type == kLength ? value : type == kFixed64 ? 8 : type == kFixed32 ? 4 : 0;
    if (size > rest.end - begin) {
      ok_ = false;
      return std::nullopt;
    }
    rest.begin = begin + static_cast<int64_t>(size);
    return Field{static_cast<int>(tag >> 3), {begin, rest.begin}, type == kLength};
  }

  void Read(Range range, void* to) { ok_ = ok_ && file_.Read(range.begin, range.size(), to).ok(); }

  const FileBytes& file_;
  std::string window_;  // of the file, for the heads of fields
  int64_t window_begin_ = 0;
  bool ok_ = true;
};

}  // namespace

bool ParseFile(const FileBytes& file, headrace::GraphDef& graph) { return Parser(file).Run(graph); }
bool ParseFile(const FileBytes& file, headrace::MetaGraphDef& meta) { return Parser(file).Run(meta); }
bool ParseFile(const FileBytes& file, headrace::SavedModel& model) { return Parser(file).Run(model); }

}  // namespace hr
