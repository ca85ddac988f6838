// Ops that measure strings, or take a part of each.
#include <optional>

#include "absl/strings/ascii.h"
#include "ops/cpu/odometer.h"
#include "ops/encodings.h"
#include "ops/mapping.h"

namespace hr::ops {
namespace {

void HasUnit(Op& op) { op.Choice("unit", {"BYTE", "UTF8_CHAR"}); }
bool CountsBytes(const NodeContext& c) { return c.attr<std::string>("unit") == "BYTE"; }

int64_t CountCharacters(std::string_view text) {
  return std::ssize(text) - std::ranges::count_if(text, IsContinuation);
}

const RegisteredOp kLength =
    Op("StringLength", "input: string -> output: int32")
        .With(HasUnit)
        .With(IndependentElements)
        .ShapeRule(SameAsInput)
        .Cpu([](PrepareContext& c) {
          return Mapping<int32_t>(c, [bytes = CountsBytes(c)](const std::string& text, int32_t& length) {
            length = static_cast<int32_t>(bytes ? std::ssize(text) : CountCharacters(text));
          });
        });

const RegisteredOp kStrip = Op("StringStrip", "input: string -> output: string")
                                .With(IndependentElements)
                                .ShapeRule(SameAsInput)
                                .Cpu([](PrepareContext& c) {
                                  return Mapping(c, [](const std::string& text, std::string& result) {
                                    result = absl::StripAsciiWhitespace(text);
                                  });
                                });

// These two give nothing if `pos` is out of range. A negative one counts from the end.
std::optional<std::string_view> Bytes(std::string_view text, int64_t pos, int64_t len) {
  if (pos > std::ssize(text) || pos < -std::ssize(text)) return std::nullopt;
  return text.substr(pos < 0 ? pos + text.size() : pos, len < 0 ? text.size() : len);
}

std::optional<std::string_view> Characters(std::string_view text, int64_t pos, int64_t len) {
  // Stray continuation bytes at the start count as one character.
  const int64_t count = text.empty() ? 0 : 1 + CountCharacters(text.substr(1));
  if (pos > count || pos < -count) return std::nullopt;
  const auto skip = [&](size_t at, int64_t characters) {
    for (; characters > 0 && at < text.size(); --characters) {
      for (++at; at < text.size() && IsContinuation(text[at]);) ++at;
    }
    return at;
  };
  const size_t begin = skip(0, pos < 0 ? pos + count : pos);
  // As in TensorFlow, a negative length means the rest only where the position is negative too.
  return text.substr(begin, skip(begin, pos < 0 && len < 0 ? count : len) - begin);
}

absl::StatusOr<Shape> SubstrShape(ShapeContext& c) {
  const std::optional<Shape> ranges = Merge(c.input(1), c.input(2));
  HR_REQUIRE(ranges, "'pos' and 'len' must have one shape, but have ", c.input(1), " and ", c.input(2));
  const std::optional<Shape> shape = Broadcast(c.input(0), *ranges);
  HR_REQUIRE(shape, "the shapes ", c.input(0), " and ", *ranges, " cannot be broadcast");
  return *shape;
}

absl::StatusOr<Kernel> PrepareSubstr(PrepareContext& c) {
  const Ints texts = BroadcastStrides(c.input(0), c.output().rank());
  const Ints ranges = BroadcastStrides(c.input(1), c.output().rank());
  cpu::Axes<2> axes;
  for (int axis = 0; axis < c.output().rank(); ++axis) axes.Add(c.output()[axis], {texts[axis], ranges[axis]});
  return [axes, cut = CountsBytes(c) ? Bytes : Characters, wide = c.input_type(1) == kInt64](RunContext& run) {
    cpu::Odometer<2> at(axes, 0);
    const auto number = [&](int input) -> int64_t {
      return wide ? run.input<int64_t>(input)[at.offset(1)] : run.input<int32_t>(input)[at.offset(1)];
    };
    return ForEach(run, axes.count(), [&](int64_t i) -> absl::Status {
      const std::string& text = run.input<std::string>(0)[at.offset(0)];
      const std::optional<std::string_view> part = cut(text, number(1), number(2));
      HR_REQUIRE(part, "position ", number(1), " is out of range for ", Quoted(text));
      run.output<std::string>()[i] = *part;
      at.Next();
      return absl::OkStatus();
    });
  };
}

const RegisteredOp kSubstr = Op("Substr", "input: string, pos: T, len: T -> output: string")
                                 .Type("T", kIndexTypes)
                                 .With(HasUnit)
                                 .ShapeRule(SubstrShape)
                                 .Cpu(PrepareSubstr);

}  // namespace
}  // namespace hr::ops
