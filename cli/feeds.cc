#include "cli/feeds.h"

#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "core/dispatch.h"
#include "core/elements.h"
#include "core/io/file.h"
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

absl::StatusOr<Tensor> ReadNpy(const std::string& path, DType dtype) {
  HR_ASSIGN_OR_RETURN(const std::string file, ReadFile(path));
  absl::StatusOr<Tensor> tensor = ParseNpy(file);
  if (tensor.ok()) tensor = ConvertWithoutLoss(*tensor, dtype);
  if (!tensor.ok()) return Annotate(tensor.status(), path);
  return tensor;
}

absl::StatusOr<Tensor> ParseValue(const std::string& text, DType dtype) {
  if (absl::EndsWithIgnoreCase(text, ".npy")) return ReadNpy(text, dtype);
  if (dtype == kString && text.find_first_of("[\"'") != 0) return Tensor::Scalar(text);
  absl::StatusOr<Tensor> literal = ParseLiteral(text, dtype);
  // A .npy file may go by any name, such as /dev/stdin.
  std::error_code ignored;
  const bool is_word = !literal.ok() || (dtype == kUnknownType && literal->dtype() == kString);
  return is_word && std::filesystem::exists(text, ignored) ? ReadNpy(text, dtype) : literal;
}

}  // namespace

absl::StatusOr<Feed> ParseFeed(const Graph& graph, std::string_view argument) {
  const size_t equals = argument.find('=');
  HR_REQUIRE(equals != argument.npos, "--feed takes NAME=VALUE, but got '", argument, "'");
  const std::string_view name = absl::StripAsciiWhitespace(argument.substr(0, equals));
  HR_ASSIGN_OR_RETURN(const Value value, graph.FindValue(name));
  absl::StatusOr<Tensor> tensor = ParseValue(std::string(argument.substr(equals + 1)), value.dtype());
  if (!tensor.ok()) return Annotate(tensor.status(), absl::StrCat("Cannot feed '", name, "'"));
  return Feed{value, *std::move(tensor)};
}

}  // namespace hr::cli
