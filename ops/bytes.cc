// Ops on strings as plain bytes: the elements that they hold, base64 and compression.
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/strip.h"
#include "core/io/inflate.h"
#include "ops/mapping.h"

namespace hr::ops {
namespace {

constexpr DTypeSet kRawReals = kFloats | kSignedIntegers | DTypeSet{kUint8, kUint16};

// Fills output 0 with a row of `width` elements for each string, which is cut or padded with zeros to fit.
absl::Status Unpack(RunContext& run, DType dtype, int64_t rows, int64_t width, bool little_endian) {
  const int64_t bytes = width * SizeOf(dtype), unit = SizeOf(dtype) / (kComplexes.contains(dtype) ? 2 : 1);
  return ForEach(run, rows, [&](int64_t i) {
    char* row = run.output<char>() + i * bytes;
    std::fill(row + run.input<std::string>(0)[i].copy(row, bytes), row + bytes, 0);
    for (int64_t at = 0; at < bytes && !little_endian; at += unit) std::reverse(row + at, row + at + unit);
    if (dtype == kBool) NormalizeBools(Tensor::Borrow(kBool, {width}, row));
  });
}

absl::StatusOr<Kernel> PrepareDecodeRaw(PrepareContext& c) {
  return [shape = c.input(0), dtype = c.output_type(),
          little_endian = c.attr<bool>("little_endian")](RunContext& run) -> absl::Status {
    const absl::Span<const std::string> texts(run.input<std::string>(0), shape.num_elements());
    const int64_t bytes = texts.empty() ? 0 : std::ssize(texts[0]);
    for (const std::string& text : texts) {
      HR_REQUIRE(text.size() == bytes, "its strings must have one length, but have ", bytes, " and ", text.size());
    }
    HR_REQUIRE(bytes % SizeOf(dtype) == 0, bytes, " bytes are not a whole number of elements of type ", dtype);
    const int64_t width = bytes / SizeOf(dtype);
    HR_RETURN_IF_ERROR(run.AllocateOutput(0, dtype, Shape(shape).Append(width)));
    return Unpack(run, dtype, std::ssize(texts), width, little_endian);
  };
}

const RegisteredOp kDecodeRaw = Op("DecodeRaw", "bytes: string -> output: out_type")
                                    .Type("out_type", kRawReals | kComplexes | DTypeSet{kBool})
                                    .Optional("little_endian", true)
                                    .ShapeRule([](ShapeContext& c) { return Shape(c.input(0)).Append(Dim()); })
                                    .Cpu(PrepareDecodeRaw)
                                    .NoGradient();

absl::StatusOr<Shape> PaddedShape(ShapeContext& c) {
  HR_RETURN_IF_ERROR(c.RequireRank(1, 0));
  HR_ASSIGN_OR_RETURN(const std::optional<int64_t> bytes, ScalarInput(c, 1));
  const int size = SizeOf(c.output_type());
  HR_REQUIRE(!bytes || (*bytes > 0 && *bytes % size == 0), "'fixed_length' must be a positive multiple of ", size,
             ", but is ", bytes.value_or(0));
  return Shape(c.input(0)).Append(Dim(bytes.value_or(-1)) / size);
}

const RegisteredOp kDecodePaddedRaw =
    Op("DecodePaddedRaw", "input_bytes: string, fixed_length: int32 -> output: out_type")
        .Type("out_type", kRawReals)
        .Optional("little_endian", true)
        .DecidedBy({"fixed_length"})
        .ShapeRule(PaddedShape)
        .Cpu([](PrepareContext& c) -> absl::StatusOr<Kernel> {
          return [dtype = c.output_type(), rows = c.input(0).num_elements(), width = c.output()[-1],
                  little_endian = c.attr<bool>("little_endian")](RunContext& run) {
            return Unpack(run, dtype, rows, width, little_endian);
          };
        })
        .NoGradient();

const RegisteredOp kEncodeBase64 =
    Op("EncodeBase64", "input: string -> output: string")
        .Optional("pad", false)
        .With(IndependentElements)
        .ShapeRule(SameAsInput)
        .Cpu([](PrepareContext& c) {
          return Mapping(c, [pad = c.attr<bool>("pad")](const std::string& bytes, std::string& text) {
            text = absl::WebSafeBase64Escape(bytes);
            while (pad && text.size() % 4 != 0) text += '=';
          });
        });

// Abseil would also let white space and dots through.
absl::Status DecodeBase64(const std::string& text, std::string& bytes) {
  std::string_view digits = text;
  if (text.size() % 4 == 0 && absl::ConsumeSuffix(&digits, "=")) absl::ConsumeSuffix(&digits, "=");
  const auto is_digit = [](char c) { return absl::ascii_isalnum(c) || c == '-' || c == '_'; };
  HR_REQUIRE(std::ranges::all_of(digits, is_digit) && absl::WebSafeBase64Unescape(digits, &bytes), Quoted(text),
             " is not web-safe base64, which has '-' and '_' in place of '+' and '/'");
  return absl::OkStatus();
}

const RegisteredOp kDecodeBase64 = Op("DecodeBase64", "input: string -> output: string")
                                       .With(IndependentElements)
                                       .ShapeRule(SameAsInput)
                                       .Cpu([](PrepareContext& c) { return Mapping(c, DecodeBase64); });

absl::StatusOr<Kernel> PrepareDecompress(PrepareContext& c) {
  const auto& kind = c.attr<std::string>("compression_type");
  if (kind.empty()) return ViewOfInput(c);
  return [gzip = kind == "GZIP", count = c.input(0).num_elements()](RunContext& run) {
    int64_t total = 0;
    const auto may_grow = [&](int64_t size) {
      return run.Stopped() ? absl::CancelledError() : CheckRoom(total + size);
    };
    return MapStrings(run, count, [&](const std::string& packed, std::string& bytes) -> absl::Status {
      HR_ASSIGN_OR_RETURN(bytes, packed.empty() ? std::string() : Inflate(packed, gzip, may_grow));
      total += std::ssize(bytes);
      return absl::OkStatus();
    });
  };
}

const RegisteredOp kDecodeCompressed = Op("DecodeCompressed", "bytes: string -> output: string")
                                           .Choice("compression_type", {"", "ZLIB", "GZIP"})
                                           .ShapeRule(SameAsInput)
                                           .Cpu(PrepareDecompress);

}  // namespace
}  // namespace hr::ops
