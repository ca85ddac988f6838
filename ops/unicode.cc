// Ops that decode and encode Unicode text.
#include <optional>

#include "ops/encodings.h"
#include "ops/mapping.h"
#include "ops/row_splits.h"

namespace hr::ops {
namespace {

// What is done about a character that cannot stay, as the attrs say.
class Repair {
 public:
  explicit Repair(const NodeContext& c)
      : strict_(c.attr<std::string>("errors") == "strict"),
        drops_(c.attr<std::string>("errors") == "ignore"),
        replacement_(static_cast<int32_t>(c.attr<int64_t>("replacement_char"))) {}

  static void Declare(Op& op) {
    op.Choice("errors", {"replace", "strict", "ignore"}).Optional("replacement_char", int64_t{kReplacementCode});
  }
  static absl::Status Check(const NodeContext& c) {
    const int64_t code = c.attr<int64_t>("replacement_char");
    HR_REQUIRE(code >= 0 && code <= kLastCode, "attr 'replacement_char' is ", code, ", which is not a code point");
    return absl::OkStatus();
  }

  bool strict() const { return strict_; }
  bool drops() const { return drops_; }
  // Nothing if it is dropped.
  std::optional<int32_t> Apply(int32_t code, bool bad) const {
    return !bad ? code : drops_ ? std::optional<int32_t>() : replacement_;
  }

 private:
  bool strict_;
  bool drops_;
  int32_t replacement_;
};

// Decodes and repairs, as the attrs say.
class Reader {
 public:
  // Under errors="strict", a control character that is to be replaced is an error only if `strict_on_controls`.
  Reader(const NodeContext& c, bool strict_on_controls)
      : encoding_(Encoding::Named(c.attr<std::string>("input_encoding")).value()),
        repair_(c),
        replaces_controls_(c.attr<bool>("replace_control_characters")),
        strict_on_controls_(strict_on_controls) {}

  static void Declare(Op& op) {
    op.Required<std::string>("input_encoding").With(Repair::Declare).Optional("replace_control_characters", false);
  }
  static absl::Status Check(const NodeContext& c) {
    HR_RETURN_IF_ERROR(Encoding::Named(c.attr<std::string>("input_encoding")).status());
    return Repair::Check(c);
  }

  absl::Status Read(std::string_view text, absl::FunctionRef<void(int32_t code, int64_t offset)> take) const {
    for (Decoder decoder(text, encoding_); !decoder.done();) {
      const int64_t offset = decoder.offset();
      const int32_t code = decoder.Next();
      const bool bad = code == kMalformed || (replaces_controls_ && code < ' ');
      HR_REQUIRE(!bad || !repair_.strict() || (code != kMalformed && !strict_on_controls_), Quoted(text), " has a ",
                 code == kMalformed ? "malformed" : "control", " character at byte ", offset);
      if (const std::optional<int32_t> kept = repair_.Apply(code, bad)) take(*kept, offset);
    }
    return absl::OkStatus();
  }

 private:
  Encoding encoding_;
  Repair repair_;
  bool replaces_controls_;
  bool strict_on_controls_;
};

absl::StatusOr<Kernel> PrepareDecode(PrepareContext& c) {
  return [reader = Reader(c, /*strict_on_controls=*/false), count = c.input(0).num_elements(), dtype = c.output_type(0),
          with_offsets = c.num_outputs() == 3](RunContext& run) -> absl::Status {
    Ints splits(count + 1);
    std::vector<int32_t> codes;
    std::vector<int64_t> offsets;
    HR_RETURN_IF_ERROR(ForEach(run, count, [&](int64_t i) {
      const absl::Status status = reader.Read(run.input<std::string>(0)[i], [&](int32_t code, int64_t offset) {
        codes.push_back(code);
        if (with_offsets) offsets.push_back(offset);
      });
      splits[i + 1] = std::ssize(codes);
      return status;
    }));
    HR_RETURN_IF_ERROR(WriteSplits(run, 0, dtype, splits));
    if (with_offsets) HR_RETURN_IF_ERROR(EmitVector(run, 2, std::move(offsets)));
    return EmitVector(run, 1, std::move(codes));
  };
}

Op Decoding(std::string_view name, std::string_view more_outputs) {
  return Op(name, absl::StrCat("input: string -> row_splits: Tsplits, char_values: int32", more_outputs))
      .With(Reader::Declare)
      .Type("Tsplits", kIndexTypes, kInt64)
      .ShapesRule([](ShapeContext& c) {
        c.set_output(0, {Dim(c.input(0).num_elements()) + 1});
        for (int i = 1; i < c.num_outputs(); ++i) c.set_output(i, Shape::OfRank(1));
        return Reader::Check(c);
      })
      .Cpu(PrepareDecode);
}

const RegisteredOp kDecode = Decoding("UnicodeDecode", "");
const RegisteredOp kDecodeWithOffsets = Decoding("UnicodeDecodeWithOffsets", ", char_to_byte_starts: int64");

absl::StatusOr<Encoding::Form> OutputForm(const NodeContext& c) {
  const auto& name = c.attr<std::string>("output_encoding");
  HR_REQUIRE(name == "UTF-8" || name == "UTF-16-BE" || name == "UTF-32-BE", "attr 'output_encoding' is '", name,
             "', but must be one of UTF-8, UTF-16-BE, UTF-32-BE");
  return Encoding::Named(name).value().form;
}

const RegisteredOp kTranscode =
    Op("UnicodeTranscode", "input: string -> output: string")
        .Required<std::string>("output_encoding")
        .With(Reader::Declare)
        .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
          HR_RETURN_IF_ERROR(Reader::Check(c));
          HR_RETURN_IF_ERROR(OutputForm(c).status());
          return c.input(0);
        })
        .Cpu([](PrepareContext& c) {
          return Mapping(c, [reader = Reader(c, /*strict_on_controls=*/true), form = OutputForm(c).value()](
                                const std::string& text, std::string& result) {
            result.clear();
            return reader.Read(text, [&](int32_t code, int64_t) { AppendCode(code, form, result); });
          });
        });

// Not a surrogate, nor one of the code points that Unicode sets aside as noncharacters.
bool IsCharacter(int32_t code) {
  return code >= 0 && code <= kLastCode && !IsSurrogate(code) && (code < 0xFDD0 || code > 0xFDEF) &&
         (code & 0xFFFE) != 0xFFFE;
}

absl::StatusOr<Kernel> PrepareEncode(PrepareContext& c) {
  return [repair = Repair(c), form = OutputForm(c).value(), total = c.input(0)[0], rows = c.output()[0],
          dtype = c.input_type(1)](RunContext& run) -> absl::Status {
    HR_ASSIGN_OR_RETURN(const Ints splits, ReadSplits(run, 1, dtype, rows + 1, total));
    return ForEach(run, rows, [&](int64_t row) -> absl::Status {
      std::string& text = run.output<std::string>()[row];
      text.clear();
      for (int64_t i = splits[row]; i < splits[row + 1]; ++i) {
        const int32_t code = run.input<int32_t>(0)[i];
        HR_REQUIRE(IsCharacter(code) || !repair.strict(), code, " is not the code point of a character");
        // As in TensorFlow, only what is beyond Unicode is dropped.
        const bool bad = repair.drops() ? code < 0 || code > kLastCode : !IsCharacter(code);
        if (const std::optional<int32_t> kept = repair.Apply(code, bad)) AppendCode(*kept, form, text);
      }
      return absl::OkStatus();
    });
  };
}

const RegisteredOp kEncode =
    Op("UnicodeEncode", "input_values: int32, input_splits: Tsplits -> output: string")
        .Required<std::string>("output_encoding")
        .With(Repair::Declare)
        .Type("Tsplits", kIndexTypes, kInt64)
        .ShapeRule([](ShapeContext& c) -> absl::StatusOr<Shape> {
          HR_RETURN_IF_ERROR(Repair::Check(c));
          HR_RETURN_IF_ERROR(OutputForm(c).status());
          HR_RETURN_IF_ERROR(c.RequireRank(0, 1));
          HR_ASSIGN_OR_RETURN(const Shape splits, c.WithRank(1, 1));
          HR_REQUIRE(splits[0] != 0, "'input_splits' must not be empty");
          HR_REQUIRE(splits[0] != 1 || c.input(0).num_elements() <= 0, "there are code points, but no rows");
          return Shape({splits[0] - 1});
        })
        .Cpu(PrepareEncode);

}  // namespace
}  // namespace hr::ops
