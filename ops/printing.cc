// Ops that show tensors while a graph runs.
#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <cstdio>
#include <limits>

#include "absl/strings/escaping.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/io/disk.h"
#include "graph/held.h"
#include "ops/common.h"

namespace hr::ops {
namespace {

// With few digits if those tell the number from its neighbours, and otherwise with enough for any.
template <class T>
std::string FloatText(T x) {
  const std::string few = absl::StrFormat("%.*g", std::numeric_limits<T>::digits10, x);
  T back = 0;
  std::from_chars(few.data(), few.data() + few.size(), back);
  return back == x ? few : absl::StrFormat("%.*g", std::numeric_limits<T>::max_digits10, x);
}

// A scalar, as TensorFlow spells it: a StringFormat's result may be hashed or looked up.
std::string ElementText(const Tensor& scalar, bool quoted) {
  const DType dtype = scalar.dtype();
  if (dtype == kString) {
    const std::string& text = *scalar.data<std::string>();
    return quoted ? absl::StrCat("\"", absl::Utf8SafeCEscape(text), "\"") : text;
  }
  if (dtype == kBool) return *scalar.data<bool>() ? "1" : "0";
  if (dtype == kDouble) return FloatText(*scalar.data<double>());
  return kFloats.contains(dtype) ? FloatText(*Convert(scalar, kFloat).value().data<float>()) : scalar.Preview();
}

// The inputs from `first` on, as text.
class Shown {
 public:
  Shown(const PrepareContext& c, int first) : first_(first), most_(c.attr<int64_t>("summarize")) {
    for (int i = first; i < c.num_inputs(); ++i) inputs_.emplace_back(c.input_type(i), c.input(i));
  }

  size_t size() const { return inputs_.size(); }

  // With `flat`, the first elements in a row. Otherwise nested, with the first and last along each axis.
  std::string Text(const RunContext& run, size_t i, bool flat) const {
    const Tensor tensor = Lend(run, first_ + static_cast<int>(i), inputs_[i].first, inputs_[i].second);
    if (!flat) return Nested(tensor);
    const int64_t count = most_ < 0 ? tensor.num_elements() : std::min(most_, tensor.num_elements());
    std::string text = "[";
    for (int64_t at = 0; at < count; ++at)
      absl::StrAppend(&text, at > 0 ? " " : "", ElementText(tensor.View({}, at), /*quoted=*/false));
    return text + (count < tensor.num_elements() ? "...]" : "]");
  }

 private:
  std::string Nested(const Tensor& tensor, int depth = 0) const {
    if (tensor.shape().rank() == 0) return ElementText(tensor, /*quoted=*/true);
    const int64_t length = tensor.shape()[0];
    const Shape row = tensor.shape().Sub(1);
    const std::string gap = row.rank() == 0 ? " " : std::string(row.rank(), '\n') + std::string(depth + 1, ' ');
    std::string text = "[";
    for (int64_t at = 0; at < length; ++at) {
      if (at > 0) text += gap;
      const bool skips = most_ >= 0 && at == most_ && length - most_ > most_;
      text += skips ? "..." : Nested(tensor.View(row, at * row.num_elements()), depth + 1);
      if (skips) at = length - most_ - 1;
    }
    return text + "]";
  }

  int first_;
  int64_t most_;
  std::vector<std::pair<DType, Shape>> inputs_;
};

void Write(std::FILE* stream, const std::string& text) {
  std::fwrite(text.data(), 1, text.size(), stream);
  std::fflush(stream);
}

absl::StatusOr<Kernel> PreparePrint(PrepareContext& c) {
  return [shown = Shown(c, 1), message = c.attr<std::string>("message"), most = c.attr<int64_t>("first_n"),
          times = Preparation::Of(c).resources->Find<std::atomic<int64_t>>("print:" + c.node().name()),
          dtype = c.output_type(), shape = c.output()](RunContext& run) -> absl::Status {
    if (most < 0 || (*times)++ < most) {
      std::string line = message;
      for (size_t i = 0; i < shown.size(); ++i) line += shown.Text(run, i, /*flat=*/true);
      Write(stderr, line + "\n");
    }
    HR_ASSIGN_OR_RETURN(Tensor same, Keep(Lend(run, 0, dtype, shape)));
    SetOutput(run, 0, std::move(same));
    return absl::OkStatus();
  };
}

const RegisteredOp kPrint = Op("Print", "input: T, data: U... -> output: T")
                                .Optional("message", std::string())
                                .Optional("first_n", int64_t{-1})
                                .Optional("summarize", int64_t{3})
                                .Stateful()
                                .With(HoldsOutputs)
                                .ShapeRule(SameAsInput)
                                .Cpu(PreparePrint)
                                .Gradient([](const GradContext& g) { return Grads{g.grad()}; });

std::vector<std::string> TemplateParts(const NodeContext& c) {
  return absl::StrSplit(c.attr<std::string>("template"), c.attr<std::string>("placeholder"));
}

const RegisteredOp kStringFormat =
    Op("StringFormat", "inputs: T... -> output: string")
        .Optional("template", std::string("%s"))
        .Optional("placeholder", std::string("%s"))
        .Optional("summarize", int64_t{3})
        .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
          HR_REQUIRE(TemplateParts(c).size() == c.num_inputs() + 1,
                     "the template must have a placeholder for each of its ", c.num_inputs(), " inputs");
          return Shape();
        })
        .Cpu([](PrepareContext& c) -> absl::StatusOr<Kernel> {
          return [shown = Shown(c, 0), parts = TemplateParts(c)](RunContext& run) {
            std::string& text = *run.output<std::string>() = parts[0];
            for (size_t i = 0; i < shown.size(); ++i)
              absl::StrAppend(&text, shown.Text(run, i, /*flat=*/false), parts[i + 1]);
            return absl::OkStatus();
          };
        });

constexpr std::string_view kFileScheme = "file://";

absl::Status CheckPrinting(ShapeContext& c) {
  const auto& stream = c.attr<std::string>("output_stream");
  constexpr std::array kStreams = {"stderr", "stdout", "log(info)", "log(warning)", "log(error)"};
  HR_REQUIRE(stream.starts_with(kFileScheme) || std::ranges::count(kStreams, stream) > 0,
             "attr 'output_stream' must be ", absl::StrJoin(kStreams, ", "), " or file://PATH, not '", stream, "'");
  return c.RequireRank(0, 0);
}

absl::Status AppendToFile(const std::string& path, const std::string& text) {
  HR_RETURN_IF_ERROR(CheckPath(path));
  std::FILE* file = std::fopen(path.c_str(), "ae");
  if (file == nullptr) return FileError("write", path);
  const bool written = std::fwrite(text.data(), 1, text.size(), file) == text.size();
  return std::fclose(file) == 0 && written ? absl::OkStatus() : FileError("write", path);
}

absl::StatusOr<Kernel> PreparePrintV2(PrepareContext& c) {
  return [stream = c.attr<std::string>("output_stream"), end = c.attr<std::string>("end"),
          files = Preparation::Of(c).resources->files](RunContext& run) -> absl::Status {
    const std::string text = *run.input<std::string>(0) + end;
    if (!stream.starts_with(kFileScheme)) {
      Write(stream == "stdout" ? stdout : stderr, text);
      return absl::OkStatus();
    }
    const std::string path = stream.substr(kFileScheme.size());
    HR_RETURN_IF_ERROR(files.CheckWrite(path));
    return AppendToFile(path, text);
  };
}

const RegisteredOp kPrintV2 = Op("PrintV2", "input: string ->")
                                  .Optional("output_stream", std::string("stderr"))
                                  .Optional("end", std::string("\n"))
                                  .Stateful()
                                  .ShapesRule(CheckPrinting)
                                  .Cpu(PreparePrintV2);

}  // namespace
}  // namespace hr::ops
