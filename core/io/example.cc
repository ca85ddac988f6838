#include "core/io/example.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <string>

#include "core/io/coding.h"

namespace hr {
namespace {

enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kDelimited = 2, kFixed32 = 5 };

// Walks the fields of one message.
class Fields {
 public:
  explicit Fields(std::string_view message) : rest_(message) {}

  // False at the end, and at damage.
  bool Next() {
    if (rest_.empty()) return false;
    intact_ = Read();
    return intact_;
  }
  bool intact() const { return intact_; }

  bool Is(uint64_t number, WireType type) const { return tag_ == (number << 3 | type); }
  uint64_t varint() const { return varint_; }
  std::string_view bytes() const { return bytes_; }

 private:
  bool Read() {
    if (!TakeVarint(rest_, tag_) || tag_ >> 3 == 0 || tag_ >> 32 != 0) return false;
    switch (tag_ & 7) {
      case kVarint:
        return TakeVarint(rest_, varint_);
      case kDelimited:
        return TakeVarint(rest_, varint_) && Take(varint_);
      case kFixed32:
        return Take(4);
      case kFixed64:
        return Take(8);
      default:
        return false;
    }
  }

  bool Take(uint64_t count) {
    if (count > rest_.size()) return false;
    bytes_ = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return true;
  }

  std::string_view rest_;
  uint64_t tag_ = 0;
  uint64_t varint_ = 0;
  std::string_view bytes_;
  bool intact_ = true;
};

bool ForEachEntry(std::string_view map, absl::FunctionRef<void(std::string_view, std::string_view)> visit) {
  Fields entries(map);
  while (entries.Next()) {
    if (!entries.Is(1, kDelimited)) continue;
    std::string_view key, value;
    Fields entry(entries.bytes());
    while (entry.Next()) {
      if (entry.Is(1, kDelimited)) key = entry.bytes();
      if (entry.Is(2, kDelimited)) value = entry.bytes();
    }
    if (!entry.intact()) return false;
    visit(key, value);
  }
  return entries.intact();
}

// What the lists of a Feature hold, in the order of their field numbers.
constexpr std::array kKinds = {kString, kFloat, kInt64};

DType KindOf(const Fields& field) {
  for (size_t i = 0; i < kKinds.size(); ++i) {
    if (field.Is(i + 1, kDelimited)) return kKinds[i];
  }
  return kUnknownType;
}

}  // namespace

bool ForEachFeature(std::string_view record, FeatureMap map,
                    absl::FunctionRef<void(std::string_view, std::string_view)> visit) {
  // The field may come many times: records are merged by joining their bytes.
  Fields fields(record);
  while (fields.Next()) {
    if (fields.Is(static_cast<uint64_t>(map), kDelimited) && !ForEachEntry(fields.bytes(), visit)) return false;
  }
  return fields.intact();
}

absl::Status ForEachStep(std::string_view feature_list, absl::FunctionRef<absl::Status(std::string_view)> visit) {
  Fields steps(feature_list);
  while (steps.Next()) {
    if (steps.Is(1, kDelimited)) HR_RETURN_IF_ERROR(visit(steps.bytes()));
  }
  HR_REQUIRE(steps.intact(), "its bytes are damaged");
  return absl::OkStatus();
}

absl::StatusOr<bool> FeatureValues::Append(std::string_view feature) {
  const size_t floats = floats_.size(), ints = ints_.size(), strings = strings_.size();
  DType kind = kUnknownType;
  Fields lists(feature);
  while (lists.Next()) {
    const DType next = KindOf(lists);
    if (next == kUnknownType) continue;
    if (next == dtype_) {
      HR_REQUIRE(AppendList(lists.bytes()), "its bytes are damaged");
    } else {  // a list of another kind replaces what came before it
      floats_.resize(floats);
      ints_.resize(ints);
      strings_.resize(strings);
    }
    kind = next;
  }
  HR_REQUIRE(lists.intact(), "its bytes are damaged");
  HR_REQUIRE(kind == dtype_ || kind == kUnknownType, "it holds ", kind, " values, but ", dtype_, " is expected");
  return kind == dtype_;
}

// Numbers may be packed into one field, or each have their own.
bool FeatureValues::AppendList(std::string_view list) {
  Fields field(list);
  while (field.Next()) {
    const bool delimited = field.Is(1, kDelimited);
    if (dtype_ == kString && delimited) {
      strings_.push_back(field.bytes());
    } else if (dtype_ == kFloat && (delimited || field.Is(1, kFixed32))) {
      if (field.bytes().size() % sizeof(float) != 0) return false;
      const size_t before = floats_.size();
      floats_.resize(before + field.bytes().size() / sizeof(float));
      std::memcpy(floats_.data() + before, field.bytes().data(), field.bytes().size());
    } else if (dtype_ == kInt64 && delimited) {
      uint64_t number = 0;
      for (std::string_view packed = field.bytes(); !packed.empty();) {
        if (!TakeVarint(packed, number)) return false;
        ints_.push_back(static_cast<int64_t>(number));
      }
    } else if (dtype_ == kInt64 && field.Is(1, kVarint)) {
      ints_.push_back(static_cast<int64_t>(field.varint()));
    }
  }
  return field.intact();
}

void FeatureValues::CopyTo(int64_t first, int64_t count, void* elements) const {
  if (dtype_ == kFloat) std::copy_n(floats_.begin() + first, count, static_cast<float*>(elements));
  if (dtype_ == kInt64) std::copy_n(ints_.begin() + first, count, static_cast<int64_t*>(elements));
  if (dtype_ == kString) std::copy_n(strings_.begin() + first, count, static_cast<std::string*>(elements));
}

}  // namespace hr
