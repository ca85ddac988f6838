#include "cli/feeds.h"

#include <algorithm>
#include <array>
#include <filesystem>

#include "absl/strings/match.h"
#include "cli/pixels.h"
#include "core/dispatch.h"
#include "core/elements.h"
#include "core/io/file.h"
#include "core/io/image.h"
#include "core/io/literal.h"
#include "core/io/npy.h"

namespace hr::cli {
namespace {

absl::StatusOr<Tensor> ConvertWithoutLoss(const Tensor& tensor, DType dtype) {
  if (dtype == kUnknownType || dtype == tensor.dtype()) return tensor;
  HR_REQUIRE(kComplexes.contains(dtype) || !kComplexes.contains(tensor.dtype()), "cannot convert ", tensor.dtype(),
             " to ", dtype);
  HR_ASSIGN_OR_RETURN(Tensor converted, Convert(tensor, dtype));
  if (kInexact.contains(dtype)) return converted;
  HR_ASSIGN_OR_RETURN(const Tensor before, Convert(tensor, kDouble));
  HR_ASSIGN_OR_RETURN(const Tensor after, Convert(converted, kDouble));
  for (int64_t i = 0; i < tensor.num_elements(); ++i) {
    HR_REQUIRE(before.data<double>()[i] == after.data<double>()[i], "it holds the ", tensor.dtype(), " ",
               tensor.View({}, i).Preview(), ", which is not a value of type ", dtype);
  }
  return converted;
}

// One string, in as many axes as the input has.
Tensor ShapeString(const std::string& text, const TensorSpec& input, ShapeTest accepts) {
  const bool batched = !input.shape.has_rank() && !accepts(kString, {}) && accepts(kString, {1});
  return Tensor::Scalar(text).View(Shape(Ints(batched ? 1 : std::max(input.shape.rank(), 0), 1)));
}

// The content says whether it is an array or an image.
absl::StatusOr<Tensor> ReadNumbers(const std::string& path, const TensorSpec& input, ShapeTest accepts) {
  HR_ASSIGN_OR_RETURN(const std::string file, ReadFile(path));
  const bool is_image = ImageFormatOf(file) != ImageFormat::kUnknown;
  absl::StatusOr<Tensor> tensor = is_image ? ReadPixels(file, input, accepts) : ParseNpy(file);
  if (tensor.ok()) tensor = ConvertWithoutLoss(*tensor, input.dtype);
  if (!tensor.ok()) return Annotate(tensor.status(), path);
  return tensor;
}

bool NamesImage(std::string_view text) {
  return std::ranges::any_of(std::array{".jpg", ".jpeg", ".png"},
                             [&](std::string_view suffix) { return absl::EndsWithIgnoreCase(text, suffix); });
}

}  // namespace

absl::StatusOr<Tensor> ParseValue(const std::string& text, const TensorSpec& input, ShapeTest accepts) {
  const DType dtype = input.dtype;
  if (text.starts_with('@')) {
    if (dtype != kString && dtype != kUnknownType) return ReadNumbers(text.substr(1), input, accepts);
    HR_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(text.substr(1)));
    return ShapeString(bytes, input, accepts);
  }
  if (absl::EndsWithIgnoreCase(text, ".npy") || (dtype != kString && dtype != kUnknownType && NamesImage(text)))
    return ReadNumbers(text, input, accepts);
  if (dtype == kString && text.find_first_of("[\"'") != 0) return ShapeString(text, input, accepts);
  absl::StatusOr<Tensor> literal = ParseLiteral(text, dtype);
  // A file may go by any name, such as /dev/stdin.
  std::error_code ignored;
  const bool is_word = !literal.ok() || (dtype == kUnknownType && literal->dtype() == kString);
  return is_word && std::filesystem::exists(text, ignored) ? ReadNumbers(text, input, accepts) : literal;
}

}  // namespace hr::cli
