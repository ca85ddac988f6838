// Tensor::Preview: a tensor as one short line.
#include <charconv>

#include "absl/strings/escaping.h"
#include "core/dispatch.h"
#include "core/elements.h"
#include "core/tensor.h"

namespace hr {
namespace {

constexpr int64_t kEdge = 3;        // items shown at each end of a long axis
constexpr int64_t kLongAxis = 10;   // longer axes are shortened
constexpr size_t kLongText = 240;   // no item starts after this many characters
constexpr size_t kLongString = 60;  // longer strings are cut

// The shortest text that reads back as the same number.
template <class T>
std::string FormatReal(T x) {
  if (x != x) return "nan";
  char text[32];
  return {text, std::to_chars(text, std::end(text), x).ptr};
}

std::string FormatElement(const Tensor& tensor, int64_t index) {
  if (tensor.dtype() == kString) {
    const std::string_view text = tensor.data<std::string>()[index];
    return absl::StrCat("\"", absl::CHexEscape(text.substr(0, kLongString)),
                        text.size() > kLongString ? "...\"" : "\"");
  }
  if (kHalves.contains(tensor.dtype())) return FormatElement(Convert(tensor.View({}, index), kFloat).value(), 0);
  if (kQuantized.contains(tensor.dtype())) return FormatElement(Convert(tensor.View({}, index), kInt32).value(), 0);
  return Dispatch<NumberAndBoolTypes>(tensor.dtype(), [&]<class T>() -> std::string {
    const T x = tensor.data<T>()[index];
    if constexpr (std::is_same_v<T, bool>) {
      return x ? "true" : "false";
    } else if constexpr (kIsComplex<T>) {
      return absl::StrCat(FormatReal(x.real()), x.imag() < 0 ? "-" : "+", FormatReal(std::abs(x.imag())), "j");
    } else {
      return FormatReal(x);
    }
  });
}

void AppendAxis(const Tensor& tensor, int axis, int64_t index, std::string& text) {
  if (axis == tensor.shape().rank()) {
    text += FormatElement(tensor, index);
    return;
  }
  const int64_t size = tensor.shape()[axis];
  text += "[";
  for (int64_t i = 0; i < size; ++i) {
    if (i > 0) text += ", ";
    if (i > 0 && text.size() > kLongText) {
      text += "...";
      break;
    }
    if (i == kEdge && size > kLongAxis) {
      text += "..., ";
      i = size - kEdge;
    }
    AppendAxis(tensor, axis + 1, index * size + i, text);
  }
  text += "]";
}

}  // namespace

std::string Tensor::Preview() const {
  std::string text;
  if (*this) AppendAxis(*this, 0, 0, text);
  return text;
}

}  // namespace hr
