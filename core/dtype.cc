#include "core/dtype.h"

#include <array>

#include "absl/strings/str_cat.h"

namespace hr {
namespace {

struct Row {
  std::string_view name;
  int size = 0;
};

// Indexed by DType. The types without a size are here so that errors can name them.
constexpr std::array<Row, 24> kRows = {{
    {"unknown"},      {"float32", 4}, {"float64", 8},     {"int32", 4},
    {"uint8", 1},     {"int16", 2},   {"int8", 1},        {"string", sizeof(std::string)},
    {"complex64", 8}, {"int64", 8},   {"bool", 1},        {"qint8", 1},
    {"quint8", 1},    {"qint32", 4},  {"bfloat16", 2},    {"qint16", 2},
    {"quint16", 2},   {"uint16", 2},  {"complex128", 16}, {"float16", 2},
    {"resource"},     {"variant"},    {"uint32", 4},      {"uint64", 8},
}};

bool HasRow(DType dtype) { return dtype >= 0 && dtype < kRows.size(); }

}  // namespace

std::string DTypeName(DType dtype) {
  return HasRow(dtype) ? std::string(kRows[dtype].name) : absl::StrCat("type ", static_cast<int>(dtype));
}

DType DTypeNamed(std::string_view name) {
  for (int i = 0; i < kRows.size(); ++i) {
    if (kRows[i].name == name) return static_cast<DType>(i);
  }
  return kUnknownType;
}

int SizeOf(DType dtype) { return HasRow(dtype) ? kRows[dtype].size : 0; }

std::string DTypeSet::ToString() const {
  std::string text;
  for (int i = 0; i < kRows.size(); ++i) {
    if (contains(static_cast<DType>(i))) absl::StrAppend(&text, text.empty() ? "" : ", ", kRows[i].name);
  }
  return text;
}

}  // namespace hr
