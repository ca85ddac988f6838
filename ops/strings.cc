// Ops that make strings, and the forms of the pointwise ops for strings, which pointwise programs cannot hold.
#include "absl/strings/str_format.h"
#include "core/dispatch.h"
#include "ops/common.h"
#include "ops/elementwise.h"

namespace hr::ops {
namespace {

template <int N, class Function>
Op Broadcasting(std::string_view name, std::string_view signature, Function fn) {
  return Op(name, signature).ShapeRule(BroadcastInputs).Cpu([fn](PrepareContext& c) {
    return BroadcastingKernel<N>(c, fn);
  });
}

const std::string& Text(const RunContext& run, const auto& at, int input) {
  return run.input<std::string>(input)[at.offset(input)];
}

const RegisteredOp kStringAdd =
    Broadcasting<2>("_StringAdd", "x: string, y: string -> z: string", [](RunContext& run, const auto& at, int64_t i) {
      run.output<std::string>()[i] = Text(run, at, 0) + Text(run, at, 1);
    });

const RegisteredOp kStringEqual = Broadcasting<2>(
    "_StringEqual", "x: string, y: string -> z: bool",
    [](RunContext& run, const auto& at, int64_t i) { run.output<bool>()[i] = Text(run, at, 0) == Text(run, at, 1); });

const RegisteredOp kStringSelect =
    Broadcasting<3>("_StringSelect", "condition: bool, t: string, e: string -> output: string",
                    [](RunContext& run, const auto& at, int64_t i) {
                      run.output<std::string>()[i] = Text(run, at, run.input<bool>(0)[at.offset(0)] ? 1 : 2);
                    });

absl::StatusOr<Shape> JoinShape(ShapeContext& c) {
  Shape shape;
  for (int i = 0; i < c.num_inputs(); ++i) {
    const Shape& part = c.input(i);
    if (part.rank() == 0 || (!part.has_rank() && shape.rank() > 0)) continue;
    const std::optional<Shape> merged = shape.rank() == 0 ? part : Merge(shape, part);
    HR_REQUIRE(merged, "its inputs must be scalars or have one shape, but have ", shape, " and ", part);
    shape = *merged;
  }
  return shape;
}

absl::StatusOr<Kernel> PrepareJoin(PrepareContext& c) {
  Ints steps(c.num_inputs());
  for (int k = 0; k < c.num_inputs(); ++k) steps[k] = c.input(k).rank() > 0 ? 1 : 0;
  return [steps, count = c.output().num_elements(), separator = c.attr<std::string>("separator")](RunContext& run) {
    for (int64_t i = 0; i < count; ++i) {
      std::string& text = run.output<std::string>()[i];
      text = run.input<std::string>(0)[i * steps[0]];
      for (int k = 1; k < steps.size(); ++k) absl::StrAppend(&text, separator, run.input<std::string>(k)[i * steps[k]]);
    }
    return absl::OkStatus();
  };
}

const RegisteredOp kStringJoin = Op("StringJoin", "inputs: N * string -> output: string")
                                     .Optional("separator", std::string())
                                     .ShapeRule(JoinShape)
                                     .Cpu(PrepareJoin);

// The format of one number, as printf has it.
absl::StatusOr<std::string> NumberFormat(const NodeContext& c) {
  constexpr int64_t kLongest = 1 << 16;
  const auto& fill = c.attr<std::string>("fill");
  const int64_t width = c.attr<int64_t>("width"), precision = c.attr<int64_t>("precision");
  const bool scientific = c.attr<bool>("scientific"), shortest = c.attr<bool>("shortest");
  const bool inexact = kInexact.contains(c.input_type(0));
  HR_REQUIRE(inexact || (!scientific && !shortest && precision < 0),
             "attrs 'precision', 'scientific' and 'shortest' are not for ", c.input_type(0));
  HR_REQUIRE(!scientific || !shortest, "attrs 'scientific' and 'shortest' exclude each other");
  HR_REQUIRE(fill.size() <= 1 && fill.find_first_not_of(" +-0#") == std::string::npos,
             "attr 'fill' must be empty or one of the characters ' +-0#'");
  HR_REQUIRE(std::max(width, precision) <= kLongest, "attrs 'width' and 'precision' must be at most ", kLongest);
  const char* whole = kSignedIntegers.contains(c.input_type(0)) ? "d" : "u";  // the latter never shows a sign
  return absl::StrCat("%", fill, width > 0 ? absl::StrCat(width) : "",
                      precision >= 0 ? absl::StrCat(".", precision) : "",
                      !inexact     ? whole
                      : scientific ? "e"
                      : shortest   ? "g"
                                   : "f");
}

template <class T>
std::string Formatted(const std::string& format, T x) {
  if constexpr (kIsComplex<T>) {
    return absl::StrCat("(", Formatted(format, x.real()), ",", Formatted(format, x.imag()), ")");
  } else if constexpr (std::is_same_v<T, bool>) {
    return x ? "true" : "false";
  } else {
    std::string text;
    HR_CHECK(absl::FormatUntyped(&text, absl::UntypedFormatSpec(format), {absl::FormatArg(+x)}));
    return text;
  }
}

const RegisteredOp kAsString =
    Op("AsString", "input: T -> output: string")
        .Optional("precision", int64_t{-1})
        .Optional("scientific", false)
        .Optional("shortest", false)
        .Optional("width", int64_t{-1})
        .Optional("fill", std::string())
        .With(IndependentElements)
        .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
          HR_RETURN_IF_ERROR(NumberFormat(c).status());
          return c.input(0);
        })
        .HalvesInFloat()
        .Cpu([](PrepareContext& c) {
          if (c.input_type(0) == kString) {
            return BroadcastingKernel<1>(c, [width = c.attr<int64_t>("width")](RunContext& run, const auto& at,
                                                                               int64_t i) {
              const std::string& text = Text(run, at, 0);
              run.output<std::string>()[i] = std::string(std::max(width, std::ssize(text)) - text.size(), ' ') + text;
            });
          }
          return Dispatch<NumberAndBoolTypes>(c.input_type(0), [&]<class T>() {
            return BroadcastingKernel<1>(c,
                                         [format = NumberFormat(c).value()](RunContext& run, const auto&, int64_t i) {
                                           run.output<std::string>()[i] = Formatted(format, run.input<T>(0)[i]);
                                         });
          });
        });

}  // namespace
}  // namespace hr::ops
