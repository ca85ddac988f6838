#include "core/io/npy.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/elements.h"
#include "core/io/utf8.h"
#include "core/memory.h"
#include "core/quantized.h"

namespace hr {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view kMagic = "\x93NUMPY";

constexpr std::pair<std::string_view, DType> kCodes[] = {
    {"f2", kHalf},  {"f4", kFloat},  {"f8", kDouble}, {"c8", kComplex64}, {"c16", kComplex128},
    {"i1", kInt8},  {"i2", kInt16},  {"i4", kInt32},  {"i8", kInt64},     {"b1", kBool},
    {"u1", kUint8}, {"u2", kUint16}, {"u4", kUint32}, {"u8", kUint64},
};

struct Header {
  DType dtype = kUnknownType;
  Shape shape;
  int64_t item_size = 0;
  int word_size = 1;  // the unit whose bytes are swapped
  bool big_endian = false;
  bool column_major = false;
};

// The text after a key of the header's dict.
std::string_view After(std::string_view dict, std::string_view key) {
  const size_t colon = dict.find(':', dict.find(key));
  return colon == std::string_view::npos ? "" : absl::StripLeadingAsciiWhitespace(dict.substr(colon + 1));
}

absl::Status ParseType(std::string_view text, Header& header) {
  HR_REQUIRE(text.starts_with('\'') || text.starts_with('"'), "its elements are records, or its header is damaged");
  const std::string_view descr = text.substr(1, text.find(text[0], 1) - 1);
  const std::string_view code = descr.substr(std::min(descr.find_first_not_of("<>|="), descr.size()));
  HR_REQUIRE(!code.starts_with('O'), "it holds pickled Python objects; save strings with dtype 'S' or 'U'");
  header.big_endian = descr.starts_with('>');
  if (uint32_t width = 0;
      (code.starts_with('S') || code.starts_with('U')) && absl::SimpleAtoi(code.substr(1), &width)) {
    header.dtype = kString;
    header.word_size = code[0] == 'U' ? 4 : 1;
    header.item_size = int64_t{width} * header.word_size;
    return absl::OkStatus();
  }
  const auto* row = std::ranges::find(kCodes, code, [](const auto& entry) { return entry.first; });
  HR_REQUIRE(row != std::end(kCodes), "its element type '", descr, "' is not supported");
  header.dtype = row->second;
  header.item_size = SizeOf(header.dtype);
  header.word_size = SizeOf(header.dtype) / (kComplexes.contains(header.dtype) ? 2 : 1);
  return absl::OkStatus();
}

// Removes the header from `file`.
absl::StatusOr<Header> TakeHeader(std::string_view& file) {
  HR_REQUIRE(absl::ConsumePrefix(&file, kMagic), "it is not a .npy file");
  const size_t length_size = file.starts_with('\1') ? 2 : 4;
  HR_REQUIRE(file.size() >= 2 + length_size, "it ends within its header");
  uint32_t length = 0;
  std::memcpy(&length, file.data() + 2, length_size);
  file.remove_prefix(2 + length_size);
  HR_REQUIRE(file.size() >= length, "it ends within its header");
  const std::string_view dict = file.substr(0, length);
  file.remove_prefix(length);

  Header header;
  HR_RETURN_IF_ERROR(ParseType(After(dict, "descr"), header));
  header.column_major = After(dict, "fortran_order").starts_with("True");
  std::string_view sizes = After(dict, "shape");
  HR_REQUIRE(absl::ConsumePrefix(&sizes, "("), "its header has no shape");
  for (const std::string_view word :
       absl::StrSplit(sizes.substr(0, sizes.find(')')), absl::ByAnyChar(", L"), absl::SkipEmpty())) {
    int64_t size = 0;
    HR_REQUIRE(absl::SimpleAtoi(word, &size) && size >= 0 && header.shape.rank() < Shape::kMaxRank,
               "its header has a damaged shape");
    header.shape.Append(size);
  }
  return header;
}

// Where the element with a row-major index lies in a column-major file.
int64_t ColumnMajorIndex(const Shape& shape, int64_t index) {
  int64_t place = 0;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    place = place * shape[axis] + index % shape[axis];
    index /= shape[axis];
  }
  return place;
}

std::string DecodeString(std::string_view item, int word_size) {
  std::string text;
  if (word_size == 1) text = item;
  for (size_t i = 0; word_size == 4 && i < item.size(); i += 4) {
    uint32_t code = 0;
    std::memcpy(&code, item.data() + i, 4);
    AppendUtf8(code, text);
  }
  text.erase(text.find_last_not_of('\0') + 1);
  return text;
}

absl::StatusOr<Tensor> FixedWidth(const Tensor& strings) {
  int64_t width = 1;
  for (const std::string& text : strings.values<std::string>()) width = std::max(width, std::ssize(text));
  HR_ASSIGN_OR_RETURN(Tensor bytes, Tensor::Allocate(kUint8, {strings.num_elements(), width}));
  FillElements(kUint8, nullptr, bytes.raw(), bytes.num_elements());
  for (int64_t i = 0; const std::string& text : strings.values<std::string>()) {
    std::ranges::copy(text, bytes.data<uint8_t>() + width * i++);
  }
  return bytes;
}

}  // namespace

absl::StatusOr<Tensor> ParseNpy(std::string_view file) {
  HR_ASSIGN_OR_RETURN(const Header header, TakeHeader(file));
  const int64_t count = header.shape.num_elements();
  const int64_t bytes = (Dim(count) * header.item_size).size();
  HR_REQUIRE(std::ssize(file) >= bytes, "it is truncated: shape ", header.shape, " needs ", bytes,
             " bytes, and there are ", file.size());
  HR_ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(header.dtype, header.shape));

  if (header.dtype != kString && !header.big_endian && !header.column_major) {
    CopyElements(header.dtype, file.data(), tensor.raw(), count);
  } else {
    std::string item;
    for (int64_t i = 0; i < count; ++i) {
      item = file.substr((header.column_major ? ColumnMajorIndex(header.shape, i) : i) * header.item_size,
                         header.item_size);
      for (auto word = item.begin(); header.big_endian && word != item.end(); word += header.word_size) {
        std::reverse(word, word + header.word_size);
      }
      if (header.dtype == kString) {
        tensor.data<std::string>()[i] = DecodeString(item, header.word_size);
      } else {
        std::ranges::copy(item, static_cast<char*>(tensor.raw()) + i * header.item_size);
      }
    }
  }
  NormalizeBools(tensor);
  return tensor;
}

absl::StatusOr<NpyFile> FormatNpy(const Tensor& tensor) {
  NpyFile file;
  std::string descr;
  if (tensor.dtype() == kString) {
    HR_ASSIGN_OR_RETURN(file.body, FixedWidth(tensor));
    descr = absl::StrCat("|S", file.body.shape()[1]);
  } else {
    HR_ASSIGN_OR_RETURN(file.body, Convert(tensor, tensor.dtype() == kBfloat16 ? kFloat : PlainType(tensor.dtype())));
    descr =
        absl::StrCat("<", std::ranges::find(kCodes, file.body.dtype(), [](auto& row) { return row.second; })->first);
  }
  std::string dict = absl::StrCat("{'descr': '", descr, "', 'fortran_order': False, 'shape': (");
  for (const int64_t size : tensor.shape().sizes()) absl::StrAppend(&dict, size, ", ");
  dict += "), }";
  constexpr int64_t kPreamble = kMagic.size() + 4;
  dict.resize(RoundUp(kPreamble + std::ssize(dict) + 1, 64) - kPreamble, ' ');
  dict.back() = '\n';
  file.header = kMagic;
  file.header += {1, 0, static_cast<char>(dict.size()), static_cast<char>(dict.size() >> 8)};
  file.header += dict;
  return file;
}

}  // namespace hr
